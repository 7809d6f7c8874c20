#pragma once

#include <cstddef>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

namespace gapless::replication {

// Tracks what one receiver has been told of one child's parts. A part is stale while it has a
// change that was neither announced nor sent as live rows. A pass announces, over one or more
// batches, every part that was stale when the pass began.
class Announcer {
 public:
  // The receiver knows every change up to `complete`.
  Announcer(const store::ChildStore& child, Revision complete, bool announce_all);

  bool IsStale(PartId part) const { return stale_.Contains(part); }
  bool IsStreaming(PartId part) const { return Of(part).is_streaming; }
  // The part's samples of `revision` go out as live rows. Returns false, and notes nothing, if the
  // part must be announced first.
  bool TryStream(const store::Part& part, Revision revision);

  void MarkStale(PartId part);
  // Marks every part with a change that the receiver has not been told of.
  void Rescan();

  // Adds an announcement to `batch`, and returns its size. `extent` is the part's as of the batch's
  // revision.
  size_t Announce(const store::Part& part, TimeRange extent, bool streaming, v1::Batch& batch);

  bool HasNews() const;
  bool is_in_pass() const { return pass_revision_.has_value(); }
  // Starts or continues a pass, up to about `bytes`. With `stream_all`, parts start streaming.
  absl::Status ContinuePass(size_t bytes, bool stream_all, v1::Batch& batch);

  // Tells the receiver that it now knows every change up to the batch's revision, if it does.
  void CompleteIfCurrent(v1::Batch& batch);

 private:
  struct Told {
    Revision changes{};
    Revision definition{};
    bool is_streaming = false;
  };

  Told Of(PartId part) const;
  static bool IsNews(const store::Part& part, const Told& told);
  void Complete(Revision revision, v1::Batch& batch);
  void MarkFresh(PartId part);

  const store::ChildStore& child_;
  // What holds for every part, and more for those that this pass has announced. So only the parts
  // that keep changing need an entry of their own.
  Told floor_;
  store::PartSet passed_;
  absl::flat_hash_map<PartId, Told> told_;

  store::PartSet stale_;
  store::PartSet unsure_;  // These are not loaded, and are stale only as far as their page tells.
  store::PartSet pass_;    // Those that it has yet to look at.
  std::optional<Revision> pass_revision_;
  Revision complete_;
  bool has_completed_ = false;
};

}  // namespace gapless::replication
