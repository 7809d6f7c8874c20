#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/replication/session.h"

namespace gapless::replication {

// Bytes that another part of the parent exchanges with its like at a sibling.
struct Note {
  std::optional<StoreId> sibling;  // Without one, a note goes to every sibling.
  std::string name;                // Of the sibling that it came from.
  std::string bytes;
};

// Carries notes on the streams between siblings. It drops those that have no way or no room.
class NoteBox {
 public:
  void Take(const Session& from, std::string bytes);
  // Sends `notes`, and returns those that have come since the last call.
  std::vector<Note> Exchange(std::span<const Note> notes, Sessions& sessions);

 private:
  std::vector<Note> arrived_;
  size_t room_ = 0;  // None until someone has asked for notes.
};

}  // namespace gapless::replication
