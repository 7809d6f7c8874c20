#pragma once

#include <cstddef>
#include <string_view>

namespace gapless::child {

constexpr bool IsBlank(char c) { return c == ' ' || c == '\t'; }

constexpr void SkipBlanks(std::string_view& text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
}

// Removes the first word of `text` and the blanks around it. Empty when no word is left.
constexpr std::string_view TakeWord(std::string_view& text) {
  SkipBlanks(text);
  size_t length = 0;
  while (length < text.size() && !IsBlank(text[length])) ++length;
  const std::string_view word = text.substr(0, length);
  text.remove_prefix(length);
  SkipBlanks(text);
  return word;
}

}  // namespace gapless::child
