#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/siblings/notes.h"
#include "parent-svc/sites/registry.h"

namespace gapless::sites {

absl::StatusOr<v1::SiteNote> ParseSiteNote(std::string_view bytes);

// Keeps a registry alike with those of the siblings. A change is sent to all of them at once.
// Each also says now and then how far it has saved the others' changes, and is sent what it lacks,
// which mends a lost note, an outage and a wipe alike. It has no thread, socket or clock of its
// own.
class Exchange {
 public:
  // `run` is random, and not 0.
  Exchange(Registry& registry, uint64_t run)
      : registry_(registry), run_(run), pushed_(registry.last_change()) {}

  // Takes the notes that have come, saves the registry, and returns the notes to send.
  std::vector<replication::Note> Step(std::span<const replication::Note> arrived, Instant now);

  // Whether the sibling of this name has said that it has saved all up to `change`.
  bool HasSaved(const std::string& sibling, uint64_t change) const;

 private:
  struct Sibling {
    std::string name;
    Instant heard;
    uint64_t run = 0;
    uint64_t merged = 0;     // Of the changes of its run, this parent has all up to this one.
    uint64_t saved = 0;      // And has saved them up to this one.
    uint64_t confirmed = 0;  // Of this parent's changes, it has saved all up to this one.
  };

  void Hear(Sibling& sibling, const v1::SiteNote& note);
  std::string NoteWithChangesAfter(uint64_t after) const;

  Registry& registry_;
  const uint64_t run_;
  uint64_t pushed_;  // The last change that was sent to all.
  Instant next_report_;
  std::map<StoreId, Sibling> siblings_;
};

}  // namespace gapless::sites
