#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query/query.h"
#include "common/store/samples/read.h"
#include "common/store/store.h"

namespace gapless {

// What a scan copies before it lets go of the store's lock.
inline constexpr size_t kScanBytesPerTurn = size_t{512} * 1024;

// Contains every sample that the store has of the chart.
inline TimeRange HeldRange(const Part& part) { return part.sealed.Hull(part.head); }

// The names of a chart's series, copied out of the store.
struct PartNames {
  std::vector<Label> LabelsOf(DimensionId dimension) const {
    return OutgoingLabels(labels, dimensions[dimension], child);
  }

  std::string child;
  PartId id{};
  Labels labels;
  DimensionMask chosen = 0;
  std::vector<Labels> dimensions;  // Empty but for the chosen ones.
};

struct PartRows {
  std::shared_ptr<const PartNames> names;
  Columns columns;  // Not empty.
};

// A place in a scan: what is left starts with this chart's samples after this time.
struct ScanPosition {
  std::string child;
  PartId part{};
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
  absl::StatusOr<std::optional<PartRows>> Next();

 private:
  struct Fetched {
    std::shared_ptr<const PartNames> names;
    PartSlice slice;
  };

  absl::Status Fetch();
  // Both stop early when the turn at the lock is used up.
  absl::Status FetchChild(ChildStore& child);
  absl::Status FetchPart(ChildStore& child, Part& part);
  bool is_turn_over() const;

  Store& store_;
  const Query query_;
  ScanPosition position_;
  bool is_at_end_ = false;
  std::deque<Fetched> fetched_;
  size_t turn_bytes_ = 0;
};

// Copies the names of the `chosen` dimensions.
std::shared_ptr<const PartNames> CopyNames(const ChildStore& child, const Part& part,
                                           DimensionMask chosen);

}  // namespace gapless
