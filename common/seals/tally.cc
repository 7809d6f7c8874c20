#include "common/seals/tally.h"

#include <xxhash.h>

#include "common/base/status.h"
#include "common/query/scan.h"

namespace gapless::seals {
namespace {

uint64_t HashOfBytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void AddRows(const query::PartRows& rows, std::span<const TimeRange> spans, Tallies& tallies) {
  const query::PartNames& names = *rows.names;
  const TimeRange range = RangeOf(rows.columns);
  tallies.samples += CountSamples(rows.columns);
  for (size_t i = 0; i < spans.size(); ++i) {
    if (!spans[i].Overlaps(range)) continue;
    Fingerprint sum;
    for (const Column& column : rows.columns) {
      const uint64_t series = HashOfSeries(names.labels, names.dimensions[column.dimension]);
      for (const Point point : PointsIn(column, spans[i])) sum.Add(HashOfSample(series, point));
    }
    if (sum.samples > 0) tallies.of_spans[i][GroupOf(names.labels)] += sum;
  }
}

}  // namespace

uint16_t GroupOf(std::string_view metric) {
  return static_cast<uint16_t>(HashOfBytes(metric, 0) % kSealGroups);
}

uint64_t HashOfSeries(const Labels& chart, const Labels& dimension) {
  return HashOfBytes(dimension.packed(), HashOfBytes(chart.packed(), 0));
}

absl::StatusOr<Tallies> TallySpans(store::Store& store, const TallyScope& scope,
                                   std::span<const TimeRange> spans, const Pace& pace) {
  Tallies tallies{std::vector<Tally>(spans.size())};
  if (scope.range.empty()) return tallies;
  query::Query query{.child = scope.child, .range = scope.range};
  if (scope.group) {
    query.chart_filter = [&](const Labels& chart) { return GroupOf(chart) == scope.group; };
  }
  query::Scan scan(store, std::move(query));
  while (pace()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return tallies;
    AddRows(*rows, spans, tallies);
  }
  return absl::CancelledError("the reading was cancelled");
}

}  // namespace gapless::seals
