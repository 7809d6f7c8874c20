#include "common/query_api/part_reads.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "common/base/status.h"

namespace gapless::query_api {
namespace {

query::SliceReader ReaderOf(store::Store& store, std::span<const PartShare> shares,
                            const promql::Windows& windows) {
  std::vector<query::SliceReader::Wanted> wanted;
  for (const PartShare& share : shares) wanted.push_back({share.names.get(), share.dimensions});
  query::SliceReader::Options options{.range = windows.hull().Intersect(kAllTime)};
  if (windows.ends.interval > windows.width) {
    options.wants_block = [&windows](TimeRange range) { return windows.Overlaps(range); };
  }
  return {store, std::move(wanted), std::move(options)};
}

// The samples of one series, for a caller that takes them at its own pace.
class SeriesReader {
 public:
  SeriesReader(store::Store& store, const PartShare& share, const promql::Windows& windows)
      : reader_(ReaderOf(store, {&share, 1}, windows)), dimension_(share.dimensions) {}

  // Reads on, unless it has samples that are not taken yet.
  absl::Status Fill() {
    while (rest_.empty() && !is_at_end_) {
      GAPLESS_ASSIGN_OR_RETURN(const auto slice, reader_.Next());
      is_at_end_ = !slice;
      if (is_at_end_) break;
      GAPLESS_ASSIGN_OR_RETURN(columns_, slice->samples.Decode(dimension_));
      if (!columns_.empty()) rest_ = columns_.front().points;
    }
    return absl::OkStatus();
  }

  Time next_time() const { return rest_.empty() ? Time::max() : rest_.front().time; }
  bool is_at_stale_marker() const { return rest_.front().bits == kStaleMarkerBits; }
  void Skip() { rest_ = rest_.subspan(1); }

  Column TakeBefore(Time time) {
    const auto end = std::ranges::lower_bound(rest_, time, {}, &Point::time);
    Column taken{.points = {rest_.begin(), end}, .payloads = columns_.front().payloads};
    rest_ = {end, rest_.end()};
    return taken;
  }

 private:
  query::SliceReader reader_;
  DimensionMask dimension_;
  Columns columns_;
  std::span<const Point> rest_;
  bool is_at_end_ = false;
};

}  // namespace

absl::Status ReadShares(store::Store& store, std::span<const PartShare> shares,
                        const promql::Windows& windows, promql::Batch::Take take) {
  std::vector<size_t> first_series{0};
  for (const PartShare& share : shares) {
    first_series.push_back(first_series.back() + std::popcount(share.dimensions));
  }
  query::SliceReader reader = ReaderOf(store, shares, windows);
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto slice, reader.Next());
    if (!slice) return absl::OkStatus();
    const DimensionMask wanted = shares[slice->index].dimensions;
    GAPLESS_RETURN_IF_ERROR(slice->samples.DecodeInPieces(wanted, [&](const Column& column) {
      return take(
          first_series[slice->index] + std::popcount(wanted & MaskOfFirst(column.dimension)),
          column);
    }));
  }
}

absl::Status ReadMixedSeries(store::Store& store, const PartShare& floats,
                             const PartShare& histograms, const promql::Windows& windows,
                             promql::Batch::Take take) {
  SeriesReader of_floats(store, floats, windows);
  SeriesReader of_histograms(store, histograms, windows);
  while (true) {
    GAPLESS_RETURN_IF_ERROR(of_floats.Fill());
    GAPLESS_RETURN_IF_ERROR(of_histograms.Fill());
    const Time float_time = of_floats.next_time();
    const Time histogram_time = of_histograms.next_time();
    if (float_time != histogram_time) {
      SeriesReader& first = float_time < histogram_time ? of_floats : of_histograms;
      GAPLESS_RETURN_IF_ERROR(take(0, first.TakeBefore(std::max(float_time, histogram_time))));
    } else if (float_time == Time::max()) {
      return absl::OkStatus();
    } else {
      // Where a series changes its kind, one of the two is a stale marker.
      (of_histograms.is_at_stale_marker() ? of_histograms : of_floats).Skip();
    }
  }
}

}  // namespace gapless::query_api
