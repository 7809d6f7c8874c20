#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/sample.h"
#include "common/model/seal.h"
#include "common/model/series_name.h"

namespace gapless::store {
class Store;
}

// The hashes that seals and Verify are made of. Seals store them, so they must never change.
namespace gapless::seals {

uint16_t GroupOf(std::string_view metric);
inline uint16_t GroupOf(const Labels& chart) { return GroupOf(chart.Get(kNameLabel)); }

uint64_t HashOfSeries(const Labels& chart, const Labels& dimension);

constexpr uint64_t HashOfSample(uint64_t series, Point point) {
  return Mix(Mix(series + static_cast<uint64_t>(ToUnixMillis(point.time))) ^ point.bits);
}

// Called between the steps of a long read, with no lock held. It may sleep, and returns whether to
// go on.
using Pace = std::function<bool()>;

struct TallyScope {
  std::string child;
  TimeRange range;                // All of it is read, and so has its checksums checked.
  std::optional<uint16_t> group;  // Every one, if it is not set.
};

struct Tallies {
  std::vector<Tally> of_spans;
  uint64_t samples = 0;  // In the scope.
};

// Counts the decoded samples of each of `spans`, which may overlap, in one scan.
absl::StatusOr<Tallies> TallySpans(store::Store& store, const TallyScope& scope,
                                   std::span<const TimeRange> spans, const Pace& pace);

}  // namespace gapless::seals
