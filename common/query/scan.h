#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query/query.h"
#include "common/query/slice_reader.h"
#include "common/store/part_cursor.h"

namespace gapless::query {

using PartNameList = std::vector<std::shared_ptr<const PartNames>>;

// Goes on with `cursor` until the names of the parts that `query` chooses take about `bytes`.
absl::StatusOr<PartNameList> ChooseParts(store::Store& store, const Query& query,
                                         store::PartCursor& cursor, size_t bytes);

struct PartRows {
  std::shared_ptr<const PartNames> names;
  Columns columns;  // Not empty.
};

// A place in a scan: what is left starts with this part's samples after this time.
struct ScanPosition {
  std::string child;
  PartId part{};
  Time after;
};

// Reads the samples of a query by child, part and time, in bounded memory, while writes go on. It
// sees every sample that was there at its start and is not removed meanwhile, and none twice.
class Scan {
 public:
  // What it holds between calls, with the rows that it last gave.
  static constexpr size_t kWorkingBytes =
      2 * kScanBytesPerTurn + codec::kMaxBlockSamples * sizeof(Point);

  Scan(store::Store& store, Query query, ScanPosition from = {});
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;

  // Empty at the end.
  absl::StatusOr<std::optional<PartRows>> Next();

 private:
  absl::Status ChooseMore();

  store::Store& store_;
  const Query query_;
  const ScanPosition from_;
  store::PartCursor cursor_;
  PartNameList chosen_;
  SliceReader reader_;  // Of `chosen_`.
};

}  // namespace gapless::query
