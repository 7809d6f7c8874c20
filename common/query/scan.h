#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query/query.h"
#include "common/store/read.h"
#include "common/store/store.h"

namespace gapless {

// What a scan copies before it lets go of the store's lock.
inline constexpr size_t kScanBytesPerTurn = size_t{512} * 1024;

// Contains every sample that the store has of the chart.
inline TimeRange HeldRange(const Chart& chart) { return chart.sealed.Hull(chart.head); }

// The names of a chart's series, copied out of the store.
struct ChartNames {
  std::vector<Label> LabelsOf(DimensionId dimension) const {
    return OutgoingLabels(labels, dimensions[dimension], child);
  }

  std::string child;
  ChartId id{};
  Labels labels;
  DimensionMask chosen = 0;
  std::vector<Labels> dimensions;  // Empty but for the chosen ones.
};

struct ChartRows {
  std::shared_ptr<const ChartNames> names;
  Columns columns;  // Not empty.
};

// A place in a scan: what is left starts with this chart's samples after this time.
struct ScanPosition {
  std::string child;
  ChartId chart{};
  Time after;
};

// Reads the samples of a query by child, chart and time, in bounded memory. It holds the store's
// lock only to copy encoded data, so writes go on. It sees every sample that was there at its start
// and is not removed meanwhile, and none twice.
class Scan {
 public:
  // What it holds between calls, with the rows that it last gave.
  static constexpr size_t kWorkingBytes = 2 * kScanBytesPerTurn + kMaxBlockSamples * sizeof(Point);

  Scan(Store& store, Query query, ScanPosition from = {})
      : store_(store), query_(std::move(query)), position_(std::move(from)) {}

  // Empty at the end.
  absl::StatusOr<std::optional<ChartRows>> Next();

 private:
  struct Fetched {
    std::shared_ptr<const ChartNames> names;
    ChartSlice slice;
  };

  absl::Status Fetch();
  // Both stop early when the turn at the lock is used up.
  absl::Status FetchSource(Source& source);
  absl::Status FetchChart(Source& source, Chart& chart);
  bool is_turn_over() const;

  Store& store_;
  const Query query_;
  ScanPosition position_;
  bool is_at_end_ = false;
  std::deque<Fetched> fetched_;
  size_t turn_bytes_ = 0;
};

// Copies the names of the `chosen` dimensions.
std::shared_ptr<const ChartNames> CopyNames(const Source& source, const Chart& chart,
                                            DimensionMask chosen);

}  // namespace gapless
