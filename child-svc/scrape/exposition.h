#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/family_table.h"
#include "child-svc/scrape/target_series.h"

namespace gapless::child {

inline constexpr size_t kMaxBadLinesPerScrape = 10'000;
// Past this, the type and help of further families are ignored.
inline constexpr size_t kMaxFamilyBytesPerScrape = 8 * kMiB;

// What one scraped body held, beside its samples.
struct Exposition {
  // Types and help seldom change, so they are only hashed. `add_families` gathers them from the
  // body, while that lasts.
  uint64_t families_hash = 0;
  std::function<void(FamilyTable&)> add_families;
  size_t bad_lines = 0;        // In protobuf, each sample counts as a line.
  std::string first_bad_line;  // Where it is, and what is wrong with it.

  // Counts the fault of one sample, which is at `place`. Returns an error that fails the scrape.
  absl::Status Skip(const absl::Status& fault, std::string_view place);
};

// Adds a body's samples to `series`, and skips its bad lines. An error fails the whole scrape: the
// body is of an unknown type, is past a limit, is not whole, or has bad lines and no good sample.
absl::StatusOr<Exposition> ReadExposition(std::string_view body, std::string_view content_type,
                                          TargetSeries& series);

}  // namespace gapless::child
