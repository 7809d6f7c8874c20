#pragma once

#include <array>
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

// Reads the samples of a query series by series, in order of their labels. The floats and the
// histograms that have the same labels are one series, in order of time, and its exemplars follow
// them. It charges for the labels. Beyond them, it holds about working_bytes() while it is read.
class SeriesScan {
 public:
  struct Piece {
    std::span<const Label> labels;  // Lasts as long as the scan.
    bool starts_series = false;
    ValueKind kind{};
    std::vector<Point> points;  // Not empty.
    Payloads payloads;
  };

  // With floats alone.
  static constexpr size_t kWorkingBytes = 2 * kScanBytesPerTurn;

  // Fails with InvalidArgument past the limits.
  static absl::StatusOr<SeriesScan> Start(store::Store& store, const Query& query,
                                          const ReadAccount& account,
                                          NameStyle style = NameStyle::kExact);

  size_t working_bytes() const;

  // No series weighs more than this, as the store is now and with a margin for its histograms.
  // It decodes no block.
  absl::StatusOr<size_t> BoundSeriesWeight() const;

  // Call it before Next.
  void LeaveOutExemplars() { streams_[Raw(ValueKind::kExemplar)].reader.reset(); }

  // Empty at the end.
  absl::StatusOr<std::optional<Piece>> Next();

 private:
  struct Series {
    const PartNames* names = nullptr;
    DimensionId dimension = 0;
    std::vector<Label> labels;
    size_t rank = 0;  // The same for the kinds of one series.
  };

  // The series of one kind.
  struct Stream {
    std::vector<size_t> indexes;        // Into `series_`.
    std::optional<SliceReader> reader;  // Of those, until it has ended.
    // What it has read and not given.
    const Series* series = nullptr;
    Column column;
  };

  SeriesScan(store::Store& store, TimeRange range, const ReadAccount& account, NameStyle style)
      : store_(&store), range_(range), style_(style), charge_(account) {}

  void OpenStreams();
  absl::Status Fill(Stream& stream);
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
  std::array<Stream, 3> streams_;  // By kind.
  std::optional<size_t> last_rank_;
};

}  // namespace gapless::query
