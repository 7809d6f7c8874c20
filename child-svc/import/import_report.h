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
  size_t refused = 0;    // Samples and exemplars. A line that could not be parsed counts as one.
  size_t malformed = 0;  // The refused lines that could not be parsed.
  std::vector<RefusedLine> first_refused;  // The earliest refused lines, in order.

  // Of the refused samples, those that are older than the retention.
  size_t expired = 0;
  bool lacks_end = false;           // OpenMetrics without its last line.
  bool lacks_content_type = false;  // OpenMetrics that was sent as Prometheus text.

  bool is_whole() const { return refused == 0 && !lacks_end; }

  // Adds `line` to `first_refused` if it is among the earliest, and is not there yet. The counts do
  // not change.
  void List(RefusedLine line);

  // The counts, then a line for each cause, and what to do about the body as a whole.
  std::string ToText() const;
};

}  // namespace gapless::child
