#include "common/replication/siblings/notes.h"

#include <map>
#include <utility>

namespace gapless::replication {
namespace {

constexpr size_t kMaxWaitingNoteBytes = size_t{16} << 20;

// A note may name any child, so a sibling whose credential is for one child has no part in them.
bool CarriesNotes(const Session& session) {
  return session.is_sibling() && session.only_child().empty() && !session.peer().runs.empty() &&
         !session.ended();
}

}  // namespace

void NoteBox::Take(const Session& from, v1::Note note) {
  const auto topic = arrived_.find(note.topic());
  if (!CarriesNotes(from) || topic == arrived_.end()) return;
  auto& [notes, bytes] = topic->second;
  const size_t size = sizeof(Note) + from.peer().name.size() + note.content().size();
  if (bytes + size > kMaxWaitingNoteBytes) return;
  bytes += size;
  notes.push_back({from.peer().store_id, from.peer().name, std::move(*note.mutable_content())});
}

std::vector<Note> NoteBox::Exchange(NoteTopic topic, std::span<const Note> notes,
                                    Sessions& sessions) {
  // Of a sibling's streams, the one that was heard last is the least likely to be dead.
  std::map<StoreId, Session*> ways;
  for (auto& [id, session] : sessions) {
    if (!CarriesNotes(session)) continue;
    Session*& way = ways[session.peer().store_id];
    if (way == nullptr || way->last_heard() < session.last_heard()) way = &session;
  }
  for (const auto& [sibling, session] : ways) {
    for (const Note& note : notes) {
      if (note.sibling.value_or(sibling) != sibling) continue;
      Message message;
      message.mutable_note()->set_topic(topic);
      message.mutable_note()->set_content(note.bytes);
      session->Send(std::move(message));
    }
  }
  return std::exchange(arrived_[topic], {}).notes;
}

}  // namespace gapless::replication
