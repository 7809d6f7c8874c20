#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/model/legacy_name.h"
#include "common/query/read_memory.h"
#include "common/query/scan.h"

namespace gapless::query {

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

  static constexpr size_t kWorkingBytes = 2 * kScanBytesPerTurn;

  // Fails with InvalidArgument past the limits.
  static absl::StatusOr<SeriesScan> Start(store::Store& store, const Query& query,
                                          const ReadAccount& account,
                                          NameStyle style = NameStyle::kExact);

  // No series has more samples than this, as the store is now. It decodes no block.
  absl::StatusOr<size_t> BoundSeriesLength() const;

  // Empty at the end.
  absl::StatusOr<std::optional<Piece>> Next();

 private:
  struct Series {
    const PartNames* names = nullptr;
    DimensionId dimension = 0;
    std::vector<Label> labels;
  };

  SeriesScan(store::Store& store, TimeRange range, const ReadAccount& account, NameStyle style)
      : store_(&store), range_(range), style_(style), charge_(account), reader_(store, {}, {}) {}

  absl::Status Add(std::shared_ptr<const PartNames> part);
  void MakeLegacy(std::vector<Label>& labels);
  std::string_view Keep(std::string name);
  SliceReader NewReader(std::vector<SliceReader::Wanted> wanted) const;

  store::Store* store_;
  TimeRange range_;
  NameStyle style_;
  Charge charge_;
  PartNameList parts_;
  std::vector<Series> series_;
  std::set<std::string> legacy_names_;
  size_t label_bytes_ = 0;
  SliceReader reader_;  // Of `series_`.
  std::optional<size_t> last_given_;
};

}  // namespace gapless::query
