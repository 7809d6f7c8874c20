#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query_api/lookup/examine.h"
#include "common/query_api/lookup/lookup.h"
#include "common/store/snapshot.h"

namespace gapless::query_api {

// Examining a part takes about as long as reading this many keys of the label index.
inline constexpr size_t kKeysPerPart = 32;

// The parts that may have series for a lookup, as far as the catalog's pages and the label index
// tell.
class Candidates {
 public:
  struct Child {
    std::string name;
    store::ChildId id{};
    store::PartSet indexed;
    // Outside of these, each series of a candidate has a sample in the lookup's range.
    store::PartSet doubtful;
    // The conditions that have not been applied to `indexed`.
    std::vector<const Match::Condition*> unapplied;
  };

  // `sink` is charged for as it goes. `lookup` and `sink` must outlive it.
  Candidates(const Lookup& lookup, const SeriesSink& sink) : lookup_(lookup), sink_(sink) {}

  // Call it first. The result has the candidates that the index lacks, which are few.
  absl::StatusOr<std::vector<ChildParts>> Gather();
  // Applies the conditions that name one value. Of the others it applies those that take no more
  // than `max_keys`, and less time than examining the parts would.
  absl::Status Narrow(size_t max_keys);
  // Walks a child's index, and shows only its candidates. False if `max_keys` did not suffice.
  absl::StatusOr<bool> Read(Child& child, store::LabelCursor cursor, size_t max_keys,
                            store::LabelCursor::Visit visit);
  // Call it after Narrow and Read, and before anything else asks the store.
  absl::Status Pause();

  std::vector<Child>& children() { return children_; }

 private:
  void Add(const store::ChildStore& child, std::vector<ChildParts>& unindexed);
  absl::StatusOr<bool> Apply(Child& child, const Match::Condition& condition, size_t max_keys);
  absl::Status Resume();

  const Lookup& lookup_;
  const SeriesSink& sink_;
  std::vector<Child> children_;
  std::optional<store::Snapshot> snapshot_;
  Instant snapshot_taken_;
};

store::PartSet Without(const store::PartSet& parts, const store::PartSet& others);

// Gives `sink` each series that the lookup chooses.
absl::Status FindSeries(const Lookup& lookup, SeriesSink& sink);
// Likewise, of the parts that are in memory. Those have all series that are being written.
absl::Status FindSeriesInMemory(const Lookup& lookup, SeriesSink& sink);

}  // namespace gapless::query_api
