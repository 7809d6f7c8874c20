#include "common/replication/send/parent_admission.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/base/text.h"

namespace gapless {
namespace {

bool IsServed(const Stream& stream) { return stream.sender && !stream.ended; }

bool IsSameParent(const Peer& a, const Peer& b) {
  return a.store_id == b.store_id && a.name == b.name;
}

// A parent that reaches this child in two ways sorts that out itself.
Stream* FindOtherRun(const Peer& peer, Streams& streams) {
  for (auto& [id, other] : streams) {
    const Peer& theirs = other.session.peer();
    if (IsServed(other) && IsSameParent(peer, theirs) && peer.run_id() != theirs.run_id()) {
      return &other;
    }
  }
  return nullptr;
}

// Two parents on one machine have the same name by default.
std::string NameSubscriber(const Peer& peer, const Streams& streams) {
  const bool is_taken = std::ranges::any_of(streams, [&](const auto& entry) {
    const Stream& other = entry.second;
    return IsServed(other) && !IsSameParent(peer, other.session.peer()) &&
           other.sender->subscriber() == peer.name;
  });
  return is_taken ? absl::StrFormat("%s#%08x", peer.name, Raw(peer.store_id) >> 32) : peer.name;
}

std::string ParentCloneRefusal(const Session& clone, const Session& first) {
  return absl::StrCat("duplicate name: the parent at ", clone.address(), " and the one at ",
                      first.address(), " both run as ", Quoted(clone.peer().name),
                      ", from copies of one data directory. Restart one with another --name");
}

}  // namespace

std::optional<Instant> AdmitParent(Stream& stream, Streams& streams, CountersByParent& all_counters,
                                   Instant now) {
  while (Stream* old = FindOtherRun(stream.session.peer(), streams)) {
    if (!stream.contest || stream.contest->holder() != old->session.id()) {
      stream.contest.emplace(*old, stream);
    }
    const NameContest::Outcome outcome = stream.contest->Review(*old, stream);
    if (outcome == NameContest::Outcome::kOpen) return now + NameContest::kReviewInterval;
    if (outcome == NameContest::Outcome::kBothLive) {
      stream.End({DisconnectReason::kRefused, ParentCloneRefusal(stream.session, old->session)});
      return std::nullopt;
    }
    old->End({DisconnectReason::kReplaced, "the parent has started again"});
  }
  stream.contest.reset();
  stream.sender = std::make_unique<Sender>(
      stream.session, NameSubscriber(stream.session.peer(), streams), all_counters);
  return std::nullopt;
}

}  // namespace gapless
