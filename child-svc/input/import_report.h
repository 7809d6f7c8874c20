#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace gapless::child {

// What became of the lines of an import.
struct ImportReport {
  static constexpr size_t kMaxListedLines = 16;

  struct RefusedLine {
    size_t number = 0;  // From 1.
    std::string cause;
  };

  size_t stored = 0;
  size_t duplicates = 0;
  size_t refused = 0;
  size_t malformed = 0;                    // The refused lines that could not be parsed.
  std::vector<RefusedLine> first_refused;  // The earliest refused lines, in order.

  // Adds `line` to `first_refused` if it is among the earliest. The counts do not change.
  void List(RefusedLine line);

  // The counts, then a line for each cause.
  std::string ToText() const;
};

}  // namespace gapless::child
