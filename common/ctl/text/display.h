#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Text as a terminal shows it. Widths are in columns, of which a Chinese character takes two.
namespace gapless::ctl {

// Writes as \x1b or \u202e whatever a terminal would obey or hide: control characters, line breaks,
// marks that reorder text, and broken UTF-8.
std::string Harmless(std::string_view text);

// The rest take text that is harmless.
size_t WidthOf(std::string_view text);

// Both put an ellipsis in place of what does not fit. Names often differ only at their ends.
std::string CutEnd(std::string_view text, size_t width);
std::string CutMiddle(std::string_view text, size_t width);

// Breaks at spaces where it can. Each line after the first starts with `indent` spaces.
std::vector<std::string> Wrap(std::string_view text, size_t width, size_t indent);

}  // namespace gapless::ctl
