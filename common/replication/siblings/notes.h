#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/replication/session.h"

namespace gapless::replication {

using NoteTopic = v1::Note::Topic;

// Bytes that another part of the parent exchanges with its like at a sibling.
struct Note {
  std::optional<StoreId> sibling;  // Without one, a note goes to every sibling.
  std::string name;                // Of the sibling that it came from.
  std::string bytes;
};

// Carries notes on the streams between siblings. It drops those that have no way or no room.
class NoteBox {
 public:
  void Take(const Session& from, v1::Note note);
  // Sends `notes`, and returns those of the topic that have come since the last call.
  std::vector<Note> Exchange(NoteTopic topic, std::span<const Note> notes, Sessions& sessions);

 private:
  struct Arrived {
    std::vector<Note> notes;
    size_t bytes = 0;
  };

  std::map<NoteTopic, Arrived> arrived_;  // Only the topics that someone has asked for.
};

}  // namespace gapless::replication
