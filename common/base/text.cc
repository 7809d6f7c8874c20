#include "common/base/text.h"

#include <utf8.h>

#include <cstdint>
#include <cstring>

#include "absl/strings/escaping.h"
#include "common/base/status.h"

namespace gapless {

namespace {

// Nearly all text is ASCII, and testing eight bytes at a time is much faster than decoding them.
bool IsAscii(std::string_view text) {
  constexpr size_t kWordBytes = sizeof(uint64_t);
  uint64_t all = 0;
  const auto add_word = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, &text[at], kWordBytes);
    all |= word;
  };
  if (text.size() < kWordBytes) {
    for (const char byte : text) all |= static_cast<uint8_t>(byte);
  } else {
    for (size_t at = 0; at + kWordBytes < text.size(); at += kWordBytes) add_word(at);
    add_word(text.size() - kWordBytes);
  }
  return (all & 0x8080808080808080) == 0;
}

}  // namespace

bool IsValidUtf8(std::string_view text) {
  return IsAscii(text) || utf8::is_valid(text.begin(), text.end());
}

std::optional<Utf8Character> FirstCharacter(std::string_view text) {
  constexpr size_t kMaxCharacterBytes = 4;
  const std::string_view start = text.substr(0, kMaxCharacterBytes);
  if (utf8::find_invalid(start.begin(), start.end()) == start.begin()) return std::nullopt;
  auto end = start.begin();
  const uint32_t code_point = utf8::unchecked::next(end);
  return Utf8Character{code_point, {start.begin(), end}};
}

std::string_view WithoutUtf8Mark(std::string_view text) {
  constexpr size_t kMarkBytes = 3;
  return utf8::starts_with_bom(text.begin(), text.end()) ? text.substr(kMarkBytes) : text;
}

bool HasUtf16Mark(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxShownBytes = 200;
  const std::string_view shown = text.substr(0, kMaxShownBytes);
  const std::string escaped = IsValidUtf8(shown) ? absl::Utf8SafeCHexEscape(ToAbsl(shown))
                                                 : absl::CHexEscape(ToAbsl(shown));
  return absl::StrCat("\"", escaped, shown.size() < text.size() ? "...\"" : "\"");
}

std::string WithoutQuotations(std::string_view message) {
  std::string rest;
  bool is_quoted = false;
  for (size_t i = 0; i < message.size(); ++i) {
    const std::string_view piece = message.substr(i, message[i] == '\\' ? 2 : 1);
    i += piece.size() - 1;
    if (piece == "\"") {
      is_quoted = !is_quoted;
      rest += is_quoted ? "\"..." : "\"";
    } else if (!is_quoted) {
      rest += piece;
    }
  }
  return rest;
}

}  // namespace gapless
