#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/family_table.h"
#include "child-svc/scrape/target.h"
#include "child-svc/scrape/target_series.h"

namespace gapless::child {

inline constexpr size_t kMaxBadLinesPerScrape = 10'000;

// What one scraped body held, beside its samples.
struct Exposition {
  FamilyTable families;
  size_t samples = 0;  // Includes the repeated ones.
  size_t repeated = 0;
  size_t exemplars = 0;
  size_t bad_lines = 0;
  std::string first_bad_line;  // The line's number, and what is wrong with it.
};

// Adds a body's samples to `series`, and skips its bad lines. An error fails the whole scrape: the
// body is past a limit, is not whole, or has bad lines and no good sample.
absl::StatusOr<Exposition> ReadExposition(std::string_view body, std::string_view content_type,
                                          const ScrapeTarget& target, TargetSeries& series);

}  // namespace gapless::child
