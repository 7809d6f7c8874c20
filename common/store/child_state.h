#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/decisions.h"
#include "common/model/gap.h"
#include "common/model/history.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"
#include "common/model/labels.h"

namespace gapless::store {

// Stands for the parts that were removed whole from a span.
struct Dropped {
  GapReason reason{};
  // The last change to any of them. A peer that has seen it knows them by name.
  Revision revision{};

  friend bool operator==(const Dropped&, const Dropped&) = default;
};

// A receipt may come weeks after its bundle, and vouches for nothing that was written in between.
struct SentBundle {
  Revision revision{};
  Time earliest_since = kAllTime.before;
};

// A parent that copies a child from this store, as it last reported.
struct Subscriber {
  // Retention spares what is newer.
  Time needs_after;
  Revision complete_revision{};
  double completion = 0;
  // It takes the store's other children, and has yet to answer the offer of this one.
  bool is_presumed = false;
  // The latest run of evictions that took what it still needed.
  TimeRange evicted;
  std::vector<SentBundle> bundles;  // The latest, oldest first.
};

using SubscriberMap = std::map<std::string, Subscriber, std::less<>>;

// The upstream store has lost changes that this one saw. Each part is put right when it is
// announced.
struct RewindPoint {
  Revision shared{};
  GapReason reason{};
};

// The last that was heard of a child, for operators.
struct Contact {
  std::string peer;
  std::string address;
  Time time;
  std::string fault;
  Time last_loss;
  Time expected_by;

  friend bool operator==(const Contact&, const Contact&) = default;
};

// The store that a child is copied from.
struct Upstream {
  std::optional<StoreId> store_id;
  History runs;
  std::vector<StoreId> path;
  std::optional<RewindPoint> rewind;
  // Runs that claimed the child's name while another had it, or whose place another has taken.
  std::vector<RunId> clone_runs;
  // The child's own stores whose name another store has taken since.
  std::vector<StoreId> former_origins;
  // Upstream is to announce every part again, since some were removed whole here.
  bool is_recalled = false;
  bool paused = false;
  bool forgotten = false;
  // The same child now comes by another way than the one that the progress refers to.
  bool is_rerouted = false;
  // The progress refers to a store that had stopped collecting under the name.
  bool is_leftover = false;
  Contact contact;
};

// The samples of a child that has this were collected by a clock that had not been set. They wait
// apart from the others, and neither expire nor leave the store.
struct Undated {
  std::string boot_id;
  Time boot_time;  // By that clock.
  // What to add to their times, once the clock has been set.
  std::optional<Millis> correction;
};

// How far a copy has been compared with a sibling's.
struct SiblingMark {
  StoreId store_id{};
  // All that the sibling had at this revision of this run is held here, or was not wanted.
  RunId run{};
  Revision revision{};
  // The sibling has samples there that are not copied yet, or is itself yet to fetch them.
  TimeRange awaited;
  // The sibling lacked nothing up to here that was pending, when it was last compared.
  Time complete_until;
  // Some of what was not wanted was skipped or evicted here, and not merely too old.
  bool has_declined = false;

  friend bool operator==(const SiblingMark&, const SiblingMark&) = default;
};

// Samples up to a time that an upstream had at a revision.
struct Source {
  Revision revision{};
  Time until;

  friend bool operator==(const Source&, const Source&) = default;
};

// By the upstream's run, or by 0 if that is not known.
using Sources = std::map<RunId, Source>;
inline constexpr size_t kMaxSources = 16;

// How far the child's deletions have been carried out.
struct Erasure {
  std::optional<PartId> next;  // The parts from here on may still have something to lose.
  // The tables no longer have these, but their files may.
  bool has_samples_in_files = false;
  bool has_labels_in_files = false;
};

// What is stored about a child, apart from its parts. It changes seldom.
struct ChildState {
  std::string name;
  Labels labels;
  PartId next_part_id{};
  // --max-disk has removed everything up to here, but for the priority parts and those that
  // --retain keeps longer. Those it has removed up to the second time.
  Time evicted_until;
  Time retained_evicted_until;
  IntervalMap<Dropped> dropped;
  // A saved binding counts only if it has this number, so that all can end at once.
  uint32_t binding_epoch = 0;
  SubscriberMap subscribers;
  // Absent for a child whose samples were collected here.
  std::optional<Upstream> upstream;
  std::optional<Undated> undated;
  std::map<std::string, SiblingMark, std::less<>> siblings;  // By name.
  // Of the samples that this copy has heard of, and that its upstream has not answered for.
  Sources sources;
  Decisions decisions;
  Erasure erasure;
  Revision seals_revision{};  // That which stored the latest seal.
  // Of a child that is collected here: seals are made up to this time. The spans before it whose
  // seal is missing or outdated have the revision of their last change.
  Time sealed_until;
  IntervalMap<Revision> unsealed;
  Time scrubbed;  // When the last scrub ended.
  // The spans in which the samples contradict their seal, though no gap said so. An operator has
  // accepted a loss in those of `closed`, so there it is no flaw that samples are missing.
  IntervalMap<bool> flawed;
  IntervalMap<bool> closed;
};

// The upstream holds back what it has after a time, and has not even announced it.
struct Deferral {
  Time after;
  GapReason reason{};

  friend bool operator==(const Deferral&, const Deferral&) = default;
};

// How far a pass of announcements had come. The next subscription goes on from there.
struct PassMark {
  // Each change up to this revision is known, of the upstream's parts before `next_part`.
  Revision revision{};
  PartId next_part{};
  Time newest;  // The child's newest time then.
};

// How far a copy has followed the history of the child's own store, by whatever way.
struct OriginMark {
  RunId run{};
  Revision revision{};
  // Up to here, the child may have lost samples that the copy has heard of.
  Time lost_until;
  friend bool operator==(const OriginMark&, const OriginMark&) = default;
};

// How far a parent has come with a child, in upstream revisions. It changes with each batch.
struct Progress {
  // Claims no more of any later revision.
  void GoBackTo(Revision revision) {
    complete_revision = std::min(complete_revision, revision);
    priority_revision = std::min(priority_revision, revision);
    seals_revision = std::min(seals_revision, revision);
    pass.reset();
  }

  // Every sample of this revision is held or in a ledger.
  Revision complete_revision{};
  // Nothing that is saved here came from a later revision.
  Revision seen_revision{};
  // The child's newest time at `complete_revision`.
  Time announced_until;
  // Chart-time settled in this catch-up.
  double fetched_millis = 0;
  // Contains the samples of the series that are held back at --max-series.
  TimeRange withheld;
  // As `complete_revision`, for the priority parts alone.
  Revision priority_revision{};
  // As `seen_revision`, for the live rows of all other parts.
  Revision rows_revision{};
  std::optional<Deferral> deferral;
  std::optional<PassMark> pass;
  // The child's last change up to `seen_revision`, or any later revision up to that.
  Revision heard_revision{};
  // Every seal that the upstream had stored by then is here.
  Revision seals_revision{};
  OriginMark origin;
};

}  // namespace gapless::store
