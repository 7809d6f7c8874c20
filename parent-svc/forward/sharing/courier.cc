#include "parent-svc/forward/sharing/courier.h"

#include <utility>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "parent-svc/forward/forwarder.h"
#include "parent-svc/forward/sharing/note.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

// A takeover after a crash repeats the rows of about this long.
constexpr Millis kRoundPause{100};
// For a request that is under way. A stop may take a few seconds in all.
constexpr Millis kWaitAtStop{500};

}  // namespace

Courier::Courier(runtime::Replicator& replicator, std::vector<Forwarder*> forwarders)
    : replicator_(replicator), forwarders_(std::move(forwarders)) {
  thread_.emplace(kRoundPause, [this] { Round(); });
}

void Courier::Round() {
  std::vector<replication::Note> notes;
  for (Forwarder* forwarder : forwarders_) {
    const uint64_t identity = forwarder->identity();
    for (auto& [to, note] : forwarder->share()->Tick(forwarder->is_failing(), MonotonicNow())) {
      if (identity == 0) break;
      note.set_receiver(identity);
      notes.push_back({.sibling = to, .bytes = note.SerializeAsString()});
    }
    if (forwarder->share()->has_moves()) forwarder->WakeProtocol();
    const uint64_t takeovers = forwarder->share()->takeovers();
    if (const uint64_t logged = std::exchange(logged_takeovers_[forwarder], takeovers);
        logged < takeovers) {
      LogInfo("forwarding is taken over from a sibling",
              {{"url", forwarder->url()}, {"children", takeovers - logged}});
    }
  }
  Hand(replicator_.ExchangeNotes(v1::Note::TOPIC_FORWARDING, notes));
}

void Courier::Hand(std::span<const replication::Note> notes) {
  for (const auto& [from, name, bytes] : notes) {
    const absl::StatusOr<v1::ForwardNote> note = ParseNote(bytes);
    if (!note.ok()) {
      LogWarn("a sibling's note on forwarding is ignored",
              {{"peer", name}, {"reason", note.status()}});
      continue;
    }
    for (Forwarder* forwarder : forwarders_) {
      if (note->receiver() == 0 || forwarder->identity() != note->receiver()) continue;
      forwarder->share()->Hear(from.value(), name, *note, MonotonicNow());
    }
  }
}

void Courier::Leave() {
  thread_.reset();
  for (Forwarder* forwarder : forwarders_) forwarder->share()->Leave();
  const Instant deadline = MonotonicNow() + kWaitAtStop;
  for (Forwarder* forwarder : forwarders_) forwarder->AwaitLiveRows(deadline);
  Round();
}

}  // namespace gapless::forward
