#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gapless {

bool IsValidUtf8(std::string_view text);

struct Utf8Character {
  uint32_t code_point = 0;
  std::string_view bytes;
};
// Nothing if `text` is empty, or starts with broken UTF-8.
std::optional<Utf8Character> FirstCharacter(std::string_view text);

// Removes UTF-8's byte order mark from the start. Call this for each line of a file, since files
// that were joined have a mark at the start of each.
std::string_view WithoutUtf8Mark(std::string_view text);

// Whether `text` starts with UTF-16's byte order mark, as files from Windows PowerShell do.
bool HasUtf16Mark(std::string_view text);

// Text from outside, made safe for a message or a log line: in double quotes, cut short when long,
// with control characters and broken UTF-8 escaped.
std::string Quoted(std::string_view text);

// Replaces all that a message has in double quotes by "...". Text from outside may hold a secret,
// and such text gets into a message only through Quoted().
std::string WithoutQuotations(std::string_view message);

}  // namespace gapless
