#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

namespace gapless::replication {

// Tracks what one receiver has been told of one child's parts. A part is stale while it has a
// change that was neither announced nor sent as live rows. A pass announces, over one or more
// batches, every part that was stale when the pass began.
class Announcer {
 public:
  struct Told {
    Revision changes{};
    Revision definition{};
    bool is_stale = false;
    bool is_streaming = false;
  };

  // The receiver knows every change up to `complete`.
  Announcer(const store::ChildStore& child, Revision complete, bool announce_all);

  Told& Of(PartId part);
  void MarkStale(PartId part);
  // Marks every part with a change that the receiver has not been told of.
  void Rescan();

  // Adds an announcement to `batch`, and returns its size. `extent` is the part's as of the batch's
  // revision.
  size_t Announce(const store::Part& part, TimeRange extent, bool streaming, v1::Batch& batch);

  bool HasNews() const;
  bool is_in_pass() const { return pass_revision_.has_value(); }
  // Starts or continues a pass, up to about `bytes`. With `stream_all`, parts start streaming.
  void ContinuePass(size_t bytes, bool stream_all, v1::Batch& batch);

  // Tells the receiver that it now knows every change up to the batch's revision, if it does.
  void CompleteIfCurrent(v1::Batch& batch);

 private:
  void Complete(Revision revision, v1::Batch& batch);
  void MarkFresh(Told& told);

  const store::ChildStore& child_;
  const Told initial_;
  absl::flat_hash_map<PartId, Told> told_;
  size_t stale_count_ = 0;
  std::vector<PartId> next_pass_;
  std::vector<PartId> pass_;  // Last first.
  std::optional<Revision> pass_revision_;
  Revision complete_;
  bool has_completed_ = false;
};

}  // namespace gapless::replication
