#include "common/replication/name_contest.h"

#include <algorithm>
#include <utility>

#include "common/replication/stream.h"

namespace gapless {

NameContest::NameContest(Stream& holder, Stream& challenger)
    : holder_(holder.session.id()),
      holder_probe_(holder.Probe()),
      challenger_probe_(challenger.Probe()),
      reviewed_(holder.session.environment().Now()) {}

NameContest::Outcome NameContest::Review(const Stream& holder, const Stream& challenger) {
  Environment& environment = holder.session.environment();
  const Instant now = environment.Now();
  const Instant since = std::exchange(reviewed_, now);
  // The holder is silent only for the time that this side was listening. If this side stalls, on a
  // slow disk for instance, the holder's reply may wait unread in the inbox or in the socket.
  if (holder.last_heard > since || environment.Waiting(holder_) > 0) {
    silence_ = {};
  } else {
    silence_ += std::min<Instant::duration>(now - since, 2 * kReviewInterval);
  }
  // The challenge may be the last word of a run that has ended, so both must show that they live.
  if (challenger.probes_answered < challenger_probe_) return Outcome::kOpen;
  if (holder.probes_answered >= holder_probe_) return Outcome::kBothLive;
  // On a thin link the holder may be in the middle of a message.
  return silence_ >= kProbeTimeout + 4 * holder.slowness ? Outcome::kHolderIsGone : Outcome::kOpen;
}

}  // namespace gapless
