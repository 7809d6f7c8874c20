#pragma once

#include <string>
#include <string_view>

namespace gapless {

bool IsValidUtf8(std::string_view text);

// Whether `text` starts with UTF-16's byte order mark, as files from Windows PowerShell do.
bool HasUtf16Mark(std::string_view text);

// Text from outside, made safe for a message or a log line: in double quotes, cut short when long,
// with control characters and broken UTF-8 escaped.
std::string Quoted(std::string_view text);

// A message without the text that Quoted put into it.
std::string WithoutQuotations(std::string_view message);

}  // namespace gapless
