#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/query/legacy_name.h"
#include "common/query/read_memory.h"
#include "common/query/scan.h"

namespace gapless {

// A query that chooses more is refused, since the series are sorted in memory.
inline constexpr size_t kMaxSortedSeries = 200000;

// Reads the samples of a query series by series, in order of their labels. It charges for the
// labels. Beyond them, it holds about kWorkingBytes while it is read.
class SeriesScan {
 public:
  struct Piece {
    std::span<const Label> labels;  // Lasts as long as the scan.
    bool starts_series = false;
    std::vector<Point> points;  // Not empty.
  };

  // How many series it matches before it lets go of the store's lock.
  static constexpr size_t kSeriesPerTurn = 8192;
  static constexpr size_t kWorkingBytes = 2 * kScanBytesPerTurn;

  // Fails with InvalidArgument past the limits.
  static absl::StatusOr<SeriesScan> Start(Store& store, const Query& query,
                                          const ReadAccount& account,
                                          NameStyle style = NameStyle::kExact);

  // No series has more samples than this, as the store is now. It decodes no block.
  absl::StatusOr<size_t> BoundSeriesLength() const;

  // Empty at the end.
  absl::StatusOr<std::optional<Piece>> Next();

 private:
  struct Series {
    std::shared_ptr<const PartNames> names;
    DimensionId dimension = 0;
    std::vector<Label> labels;
  };

  struct Fetched {
    size_t index = 0;  // In the cursor's list.
    PartSlice slice;
  };

  // A place in the reading of a list of charts.
  struct Cursor {
    size_t next = 0;
    Time after;  // Of the next chart, what is left starts after this.
    std::deque<Fetched> fetched;
  };

  SeriesScan(Store& store, TimeRange range, const ReadAccount& account, NameStyle style)
      : store_(&store), range_(range), style_(style), charge_(account) {}

  // One turn at the lock. Returns where the next goes on, or nothing at the end.
  absl::StatusOr<std::optional<ScanPosition>> Choose(const Query& query, const ScanPosition& from);
  absl::Status Add(const ChildStore& child, const Part& part, DimensionMask chosen);
  void MakeLegacy(std::vector<Label>& labels);
  std::string_view Keep(std::string name);

  // The next slice of the charts of `list`. Empty at the end.
  absl::StatusOr<std::optional<Fetched>> Advance(std::span<const Series> list,
                                                 Cursor& cursor) const;
  absl::Status Fetch(std::span<const Series> list, Cursor& cursor) const;

  Store* store_;
  TimeRange range_;
  NameStyle style_;
  Charge charge_;
  std::vector<Series> series_;
  std::vector<Series> charts_;  // One entry for each, without labels.
  std::set<std::string> legacy_names_;
  size_t label_bytes_ = 0;
  Cursor cursor_;
  std::optional<size_t> last_given_;
};

}  // namespace gapless
