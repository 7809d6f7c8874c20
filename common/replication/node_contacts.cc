#include <utility>

#include "absl/strings/str_cat.h"
#include "common/model/status.h"
#include "common/model/text.h"
#include "common/replication/node.h"
#include "common/replication/upstream.h"

namespace gapless {

absl::flat_hash_map<std::string_view, Node::Received> Node::ReceivedChildren() const {
  absl::flat_hash_map<std::string_view, Received> received;
  for (const auto& [id, stream] : streams_) {
    if (!stream.receiver || stream.ended) continue;
    for (const auto& [channel, offered] : stream.receiver->offers()) {
      if (offered.receiver) received[offered.child] = {&stream, &offered};
    }
  }
  return received;
}

void Node::LoadContacts(const Transaction& transaction) {
  for (const auto& [name, source] : transaction.sources()) {
    const Contact& saved = UpstreamOf(*source).contact;
    if (saved.time == Time()) continue;
    children_.try_emplace(
        name, Tally{.peer = saved.peer,
                    .address = saved.address,
                    .last_loss =
                        saved.last_loss == Time() ? std::nullopt : std::optional(saved.last_loss),
                    .last_contact = saved.time,
                    .fault = saved.fault});
  }
}

absl::Status Node::SaveContacts(Millis tolerance) {
  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  EndAllIfReopened(transaction);
  const auto received = ReceivedChildren();
  for (auto& [name, tally] : children_) {
    Source* source = transaction.Find(name);
    if (source == nullptr || !source->state().upstream) continue;
    const auto it = received.find(name);
    if (it != received.end()) it->second.offered->NoteHeard(it->second.stream->LastHeard());
    const Contact& saved = UpstreamOf(*source).contact;
    const Time heard = tally.last_contact.value_or(Time());
    // With a tolerance the times are rounded, so that all children share one commit.
    const bool is_recent =
        it != received.end() && tolerance > Millis(0) &&
        heard.time_since_epoch() / tolerance == saved.time.time_since_epoch() / tolerance;
    Contact contact{tally.peer, tally.address, is_recent ? saved.time : heard,
                    PeerText(tally.fault), tally.last_loss.value_or(Time())};
    if (contact != saved) EditUpstream(*source).contact = std::move(contact);
  }
  return transaction.Commit();
}

// A parent passes on what it knows of each child, since a live stream says nothing about the
// child's own link.
Presences Node::PresencesOf(const Transaction& transaction) const {
  const auto received = ReceivedChildren();
  Presences presences;
  for (const auto& [name, source] : transaction.sources()) {
    Presence presence;
    if (const auto it = received.find(name); it != received.end()) {
      presence = it->second.offered->presence;
    } else if (const auto tally = children_.find(name); tally != children_.end()) {
      presence.away = {tally->second.last_contact.value_or(Time()),
                       absl::StrCat(Quoted(source->journal().name), " has no link to it",
                                    tally->second.fault.empty() ? "" : ": ", tally->second.fault)};
    } else if (source->state().upstream) {
      presence.away = {Time(), Quoted(source->journal().name) + " has no link to it"};
    } else if (source->journal().is_read_only) {
      presence.away = {source->extent().before, "its store is served with --read-only"};
    } else if (HasFormerName(*source)) {
      presence.away = {source->extent().before, "it now runs as " + Quoted(source->journal().name)};
    }
    if (const TimeRange withheld = source->progress().withheld; !withheld.empty()) {
      presence.lacks_series_after =
          std::min(withheld.after, presence.lacks_series_after.value_or(withheld.after));
    }
    if (presence != Presence()) presences.emplace(name, std::move(presence));
  }
  return presences;
}

}  // namespace gapless
