#include "common/replication/name_contest.h"

#include <algorithm>
#include <utility>

#include "common/replication/session.h"

namespace gapless::replication {

NameContest::Outcome NameContest::Review(Session& holder, Session& challenger, Instant now) {
  if (holder_ != holder.id()) {
    holder_ = holder.id();
    holder_probe_ = holder.Probe();
    challenger_probe_ = challenger.Probe();
    reviewed_ = now;
    silence_ = {};
  }
  const Instant since = std::exchange(reviewed_, now);
  // If this side stalls, on a slow disk for instance, the holder's reply may wait unread in the
  // inbox or in the socket. So silence counts only for the time that this side was listening.
  if (holder.last_heard() > since || holder.WaitingBytes() > 0) {
    silence_ = {};
  } else {
    silence_ += std::min<Instant::duration>(now - since, 2 * kReviewInterval);
  }
  // The claim may be the last message of a process that has since died, so the challenger must
  // answer too.
  if (!challenger.HasAnswered(challenger_probe_)) return Outcome::kOpen;
  if (holder.HasAnswered(holder_probe_)) return Outcome::kBothLive;
  // On a thin link the holder's reply may be queued behind a large message.
  return silence_ >= kProbeTimeout + 4 * holder.slowness() ? Outcome::kHolderIsGone
                                                           : Outcome::kOpen;
}

}  // namespace gapless::replication
