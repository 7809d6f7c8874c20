#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/store.h"

namespace gapless::query {

// What a reader copies out of the store at a time.
inline constexpr size_t kScanBytesPerTurn = size_t{512} * 1024;

// The names of a part's series, copied out of the store.
struct PartNames {
  // Copies the names of the `chosen` dimensions.
  static std::shared_ptr<const PartNames> Of(const store::ChildStore& child,
                                             const store::Part& part, DimensionMask chosen);

  std::vector<Label> LabelsOf(DimensionId dimension) const {
    return OutgoingLabels(labels, dimensions[dimension], child);
  }
  // The memory that it takes, roughly.
  size_t bytes() const;

  std::string child;
  PartId id{};
  Labels labels;
  DimensionMask chosen = 0;
  std::vector<Labels> dimensions;  // Empty but for the chosen ones.
  ValueKind kind{};
};

// Reads a range of each of a list of parts, in order and in bounded memory. It holds the store's
// lock only to note where the parts' samples are, and reads the disk from a snapshot.
class SliceReader {
 public:
  struct Wanted {
    const PartNames* names = nullptr;  // It must outlive the reader.
    DimensionMask dimensions = 0;
  };

  struct Slice {
    size_t index = 0;  // In the list.
    store::PartSlice samples;
  };

  struct Options {
    TimeRange range;
    // The first part is read only after this time.
    Time resume_after;
    size_t samples_per_series = codec::kMaxBlockSamples;  // In one slice, roughly.
    std::function<bool(TimeRange)> wants_block;           // As ReadBudget has it.
  };

  SliceReader(store::Store& store, std::vector<Wanted> parts, Options options)
      : store_(&store),
        parts_(std::move(parts)),
        options_(std::move(options)),
        after_(options_.resume_after) {}

  // Empty at the end.
  absl::StatusOr<std::optional<Slice>> Next();

 private:
  absl::Status Fetch();

  store::Store* store_;
  std::vector<Wanted> parts_;
  Options options_;
  // What is left starts with this part's samples after this time.
  size_t next_ = 0;
  Time after_;
  // Twice what the last turn got through, so that few heads are copied in vain.
  size_t parts_per_turn_ = 64;
  std::deque<Slice> fetched_;
};

}  // namespace gapless::query
