#include "common/ctl/text/display.h"

#include <unictype.h>
#include <uniwidth.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/str_format.h"
#include "common/base/text.h"

namespace gapless::ctl {
namespace {

constexpr std::string_view kEllipsis = "\u2026";

bool IsPlainAscii(char c) { return c >= ' ' && c <= '~'; }

bool IsShown(uint32_t code_point) {
  // Persian, the scripts of India and emoji need the two joiners.
  if (code_point == 0x200c || code_point == 0x200d) return true;
  return !uc_is_general_category_withtable(code_point, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
                                                           UC_CATEGORY_MASK_Zl |
                                                           UC_CATEGORY_MASK_Zp);
}

// Removes the first character, and returns its width.
size_t TakeCharacter(std::string_view& text) {
  const auto character = IsPlainAscii(text.front()) ? std::nullopt : FirstCharacter(text);
  text.remove_prefix(character ? character->bytes.size() : 1);
  return character ? std::max(0, uc_width(character->code_point, "UTF-8")) : 1;
}

// The longest start that fits. An accent stays with its letter.
std::string_view StartOf(std::string_view text, size_t width) {
  std::string_view rest = text;
  for (size_t used = 0; !rest.empty();) {
    std::string_view next = rest;
    used += TakeCharacter(next);
    if (used > width) break;
    rest = next;
  }
  return text.substr(0, text.size() - rest.size());
}

std::string_view EndOf(std::string_view text, size_t width) {
  for (size_t left = WidthOf(text); left > width;) left -= TakeCharacter(text);
  return text.substr(StartOf(text, 0).size());
}

}  // namespace

std::string Harmless(std::string_view text) {
  if (std::ranges::all_of(text, IsPlainAscii)) return std::string(text);
  std::string shown;
  while (!text.empty()) {
    const std::optional<Utf8Character> character = FirstCharacter(text);
    if (character && IsShown(character->code_point)) {
      shown += character->bytes;
    } else if (!character || character->bytes.size() == 1) {
      absl::StrAppendFormat(&shown, "\\x%02x", static_cast<uint8_t>(text.front()));
    } else if (character->code_point <= 0xffff) {
      absl::StrAppendFormat(&shown, "\\u%04x", character->code_point);
    } else {
      absl::StrAppendFormat(&shown, "\\U%08x", character->code_point);
    }
    text.remove_prefix(character ? character->bytes.size() : 1);
  }
  return shown;
}

size_t WidthOf(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += TakeCharacter(text);
  return width;
}

std::string CutEnd(std::string_view text, size_t width) {
  if (WidthOf(text) <= width) return std::string(text);
  return width == 0 ? "" : std::string(StartOf(text, width - 1)).append(kEllipsis);
}

std::string CutMiddle(std::string_view text, size_t width) {
  if (WidthOf(text) <= width || width == 0) return CutEnd(text, width);
  const std::string_view start = StartOf(text, width / 2);
  return std::string(start).append(kEllipsis).append(EndOf(text, width - 1 - WidthOf(start)));
}

std::vector<std::string> Wrap(std::string_view text, size_t width, size_t indent) {
  constexpr size_t kWidestCharacter = 2;
  width = std::max(width, kWidestCharacter);
  if (indent + kWidestCharacter > width || indent > width / 2) indent = 0;
  std::vector<std::string> lines;
  do {
    const size_t margin = lines.empty() ? 0 : indent;
    std::string_view line = StartOf(text, width - margin);
    if (line.size() < text.size()) {
      const size_t space = text.rfind(' ', line.size());
      if (space != std::string_view::npos && space > text.find_first_not_of(' ')) {
        line = text.substr(0, space);
      }
    }
    text.remove_prefix(line.size());
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    lines.push_back(std::string(margin, ' ').append(line));
  } while (!text.empty());
  return lines;
}

}  // namespace gapless::ctl
