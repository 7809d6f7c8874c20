#include "common/base/text.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "absl/strings/escaping.h"
#include "common/base/status.h"

namespace gapless {

namespace {

// Nearly all text is, and this takes eight bytes at a time.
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
  if (IsAscii(text)) return true;
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    if (lead < 0x80) continue;
    const int trailing = std::countl_one(lead) - 1;
    if (trailing < 1 || trailing > 3 || text.size() - i < static_cast<size_t>(trailing))
      return false;
    uint32_t code = lead & (0x3fU >> trailing);
    for (int n = 0; n < trailing; ++n) {
      const auto byte = static_cast<uint8_t>(text[i++]);
      if ((byte & 0xc0) != 0x80) return false;
      code = code << 6 | (byte & 0x3fU);
    }
    constexpr std::array<uint32_t, 4> kLowestCode{0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < kLowestCode[trailing] || code > 0x10ffff || surrogate) return false;
  }
  return true;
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
