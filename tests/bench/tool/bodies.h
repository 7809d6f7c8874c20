#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tests/support/trace.h"

// A trace as the bodies of HTTP requests and responses. Each takes the rows [first, last).
namespace gapless {

// Prometheus text with timestamps, a row at a time.
std::string ImportText(const Trace& trace, size_t first, size_t last);

// The same for all rows, with the lines in a random order.
std::vector<std::string> ShuffledText(const Trace& trace, size_t lines_each);

// What an exporter serves: one row without timestamps, with HELP and TYPE lines.
std::string ExporterPage(const Trace& trace, size_t row);

// Remote write 1.0, before snappy.
class WriteRequests {
 public:
  explicit WriteRequests(const Trace& trace);

  // As scrapers send it: a row at a time, with the labels repeated for each sample.
  std::string ByRow(size_t first, size_t last) const;
  // Each series once, with all of its samples.
  std::string BySeries(size_t first, size_t last) const;

 private:
  const Trace& trace_;
  std::vector<std::string> label_fields_;
};

}  // namespace gapless
