#include "common/replication/send/parent_admission.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/base/text.h"

namespace gapless::replication {
namespace {

bool IsServed(const Session& session) { return session.sender() != nullptr && !session.ended(); }

bool IsSameParent(const Peer& a, const Peer& b) {
  return a.store_id == b.store_id && a.name == b.name;
}

// Two sessions of one run are no contest here: that parent chooses between them itself.
Session* FindOtherRun(const Peer& peer, Sessions& sessions) {
  for (auto& [id, other] : sessions) {
    const Peer& theirs = other.peer();
    if (IsServed(other) && IsSameParent(peer, theirs) && peer.run_id() != theirs.run_id()) {
      return &other;
    }
  }
  return nullptr;
}

// Two parents on one machine have the same name by default.
std::string NameSubscriber(const Peer& peer, const Sessions& sessions) {
  const bool is_taken = std::ranges::any_of(sessions, [&](const auto& entry) {
    const Session& other = entry.second;
    return IsServed(other) && !IsSameParent(peer, other.peer()) &&
           other.sender()->subscriber() == peer.name;
  });
  return is_taken ? absl::StrFormat("%s#%08x", peer.name, Raw(peer.store_id) >> 32) : peer.name;
}

std::string ParentCloneRefusal(const Session& clone, const Session& first) {
  return absl::StrCat("duplicate name: the parent at ", clone.address(), " and the one at ",
                      first.address(), " both run as ", Quoted(clone.peer().name),
                      ", from copies of one data directory. Restart one with another --name");
}

}  // namespace

std::optional<Instant> AdmitParent(Session& session, Sessions& sessions,
                                   const ReplicationConfig& config, Clocks& clocks, Senders& all) {
  const Instant now = clocks.Now();
  while (Session* old = FindOtherRun(session.peer(), sessions)) {
    const NameContest::Outcome outcome = session.parent_contest().Review(*old, session, now);
    if (outcome == NameContest::Outcome::kOpen) return now + NameContest::kReviewInterval;
    if (outcome == NameContest::Outcome::kBothLive) {
      session.End({DisconnectReason::kRefused, ParentCloneRefusal(session, *old)});
      return std::nullopt;
    }
    old->End({DisconnectReason::kReplaced, "the parent has started again"});
  }
  session.Start(std::make_unique<Sender>(session, config, clocks,
                                         NameSubscriber(session.peer(), sessions), all));
  return std::nullopt;
}

}  // namespace gapless::replication
