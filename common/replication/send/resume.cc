#include "common/replication/send/resume.h"

#include <algorithm>
#include <ranges>

#include "common/base/status.h"

namespace gapless::replication {

absl::StatusOr<v1::Resume> ResumeFor(const v1::Subscribe& subscribe, StoreId store_id,
                                     const History& runs, Revision revision) {
  GAPLESS_ASSIGN_OR_RETURN(const History known, GetRuns(subscribe.runs()));
  v1::Resume resume;
  resume.set_attempt(subscribe.attempt());
  const Revision seen{subscribe.seen_revision()};
  const Revision shared = StoreId{subscribe.store_id()} == store_id
                              ? SharedRevision(known, seen, runs, revision)
                              : Revision{0};
  // A receiver in the middle of a rewind must start it afresh if this store has been restored
  // again.
  const bool is_outdated = subscribe.announce_all() && !known.empty() &&
                           std::ranges::count(runs, known.back().id, &Run::id) == 0;
  if (shared == seen && !is_outdated) return resume;

  // The receiver finds what is intact from the marks in Part::changed, and of a run's appends only
  // the first leaves a mark. So the rewind goes back to the start of a run.
  const auto later = std::ranges::upper_bound(runs, shared, {}, &Run::start);
  resume.set_shared_revision(later == runs.begin() ? 0 : Raw((later - 1)->start));
  // When the first run began that follows all those that the receiver knows.
  for (const Run& run : std::views::reverse(runs)) {
    if (std::ranges::count(known, run.id, &Run::id) > 0) break;
    if (run.started != Time()) resume.set_resumed_at(ToUnixMillis(run.started));
  }
  return resume;
}

}  // namespace gapless::replication
