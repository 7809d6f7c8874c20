#pragma once

#include <cstddef>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

namespace gapless::replication {

// What a receiver has been told already.
struct Knowledge {
  Revision complete{};  // Every change up to here,
  Revision priority{};  // and up to here of the priority parts,
  std::optional<store::PassMark> pass;
  bool lacks_definitions = false;  // but it wants each definition again.
};

void PutDefinition(const store::Part& part, v1::Definition& definition);
// Adds all that a receiver may need to know of `part`.
void PutAnnouncement(const store::Part& part, TimeRange extent, v1::Announcement& announcement);
// Adds the spans of the parts that were removed whole since `known`.
void PutDropped(const store::ChildStore& child, Revision known, v1::Batch& batch);

// Tracks what one receiver has been told of one child's parts. A part is stale while it has a
// change that was neither announced nor sent as live rows. A pass announces, over one or more
// batches, every part that was stale when the pass began. The priority parts also have passes of
// their own, so that they need not wait for the others.
class Announcer {
 public:
  enum class Scope : uint8_t { kPriority, kAll };

  Announcer(const store::ChildStore& child, const Knowledge& knowledge);

  bool IsStale(PartId part) const { return stale_.Contains(part); }
  bool IsStreaming(PartId part) const { return streaming_.Contains(part); }
  bool has_stale_without_priority() const { return stale_.size() > stale_priority_.size(); }
  // The part's samples of `revision` go out as live rows. Returns false, and notes nothing, if the
  // part must be announced first.
  bool TryStream(const store::Part& part, Revision revision);

  void MarkStale(PartId part);
  // Marks every part with a change that the receiver has not been told of.
  void Rescan();

  // Adds an announcement to `batch`, and returns its size. `extent` is the part's as of the batch's
  // revision.
  size_t Announce(const store::Part& part, TimeRange extent, bool streaming, v1::Batch& batch);

  bool HasNews(Scope scope) const;
  // The receiver has been told of every change up to here.
  Revision complete() const { return complete_; }
  bool IsInPass(Scope scope) const {
    return (scope == Scope::kAll ? pass_ : priority_pass_).has_value();
  }
  // Starts or continues a pass, up to about `bytes`. With `stream_all`, parts start streaming.
  absl::Status ContinuePass(Scope scope, size_t bytes, bool stream_all, v1::Batch& batch);

  // Tells the receiver that it now knows every change up to the batch's revision, as far as it
  // does.
  void CompleteIfCurrent(v1::Batch& batch);

 private:
  struct Told {
    Revision changes{};
    Revision definition{};
  };
  struct Pass {
    Revision revision{};
    store::PartSet ahead;  // Those that it has yet to look at.
  };

  Told Of(PartId part) const;
  static bool IsNews(const store::Part& part, const Told& told);
  absl::Status AnnounceSome(store::PartSet& parts, size_t bytes, bool stream_all, v1::Batch& batch);
  void Complete(Revision revision, v1::Batch& batch);
  void CompletePriority(Revision revision, v1::Batch& batch);
  void MarkFresh(PartId part);
  void Prune();

  const store::ChildStore& child_;
  const bool lacks_definitions_;
  // What holds for every part, and more for the priority parts and for those that a pass has
  // announced. So only the parts that were told of since the floor rose need an entry of their own.
  Told floor_;
  Revision priority_floor_;
  std::optional<store::PassMark> resumed_;
  store::PartSet passed_;
  absl::flat_hash_map<PartId, Told> told_;
  store::PartSet streaming_;

  store::PartSet stale_;
  store::PartSet stale_priority_;
  store::PartSet unsure_;  // These are not loaded, and are stale only as far as their page tells.
  std::optional<Pass> pass_;
  std::optional<Pass> priority_pass_;
  Revision complete_;
  bool has_completed_ = false;
  bool has_completed_priority_ = false;
};

}  // namespace gapless::replication
