#include "parent-svc/sites/exchange.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/log.h"
#include "parent-svc/sites/key_file.h"

namespace gapless::sites {
namespace {

// A sibling that was away or wiped turns sites away for about this long after its return.
constexpr Millis kReportInterval = std::chrono::seconds(2);
// One that returns later than this is sent everything again.
constexpr Millis kSiblingMemory = std::chrono::hours(1);

}  // namespace

absl::StatusOr<v1::SiteNote> ParseSiteNote(std::string_view bytes) {
  v1::SiteNote note;
  if (bytes.size() <= replication::kMaxMessageBytes &&
      note.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
      std::ranges::all_of(note.changes().keys(), IsValidKey)) {
    return note;
  }
  return absl::InvalidArgumentError("it is malformed");
}

void Exchange::Hear(Sibling& sibling, const v1::SiteNote& note) {
  if (!note.has_changes()) {
    const auto saved = note.saved().find(run_);
    sibling.confirmed = saved == note.saved().end() ? 0 : saved->second;
    return;
  }
  const v1::SiteNote::Changes& changes = note.changes();
  registry_.Merge(changes.keys());
  if (std::exchange(sibling.run, changes.run()) != changes.run())
    sibling.merged = sibling.saved = 0;
  if (changes.after() <= sibling.merged) sibling.merged = std::max(sibling.merged, changes.until());
}

std::string Exchange::NoteWithChangesAfter(uint64_t after) const {
  v1::SiteNote note;
  *note.mutable_changes() = registry_.ChangesAfter(after);
  note.mutable_changes()->set_run(run_);
  return note.SerializeAsString();
}

std::vector<replication::Note> Exchange::Step(std::span<const replication::Note> arrived,
                                              Instant now) {
  std::set<StoreId> reporters;
  for (const auto& [from, name, bytes] : arrived) {
    const absl::StatusOr<v1::SiteNote> note = ParseSiteNote(bytes);
    if (!note.ok() || !from) {
      LogWarn("a sibling's note on sites is ignored", {{"peer", name}, {"reason", note.status()}});
      continue;
    }
    Sibling& sibling = siblings_[*from];
    sibling.name = name;
    sibling.heard = now;
    Hear(sibling, *note);
    if (!note->has_changes()) reporters.insert(*from);
  }
  std::erase_if(siblings_,
                [&](const auto& entry) { return now > entry.second.heard + kSiblingMemory; });

  const bool is_saved = registry_.Save().ok();
  v1::SiteNote report;
  for (auto& [id, sibling] : siblings_) {
    if (is_saved && std::exchange(sibling.saved, sibling.merged) != sibling.merged)
      next_report_ = now;
    if (sibling.saved != 0) (*report.mutable_saved())[sibling.run] = sibling.saved;
  }

  std::vector<replication::Note> notes;
  const uint64_t last_change = registry_.last_change();
  for (const StoreId id : reporters) {
    if (const uint64_t confirmed = siblings_.at(id).confirmed; confirmed < pushed_) {
      notes.push_back({.sibling = id, .bytes = NoteWithChangesAfter(confirmed)});
    }
  }
  if (pushed_ < last_change) {
    notes.push_back({.bytes = NoteWithChangesAfter(std::exchange(pushed_, last_change))});
  }
  if (now >= next_report_) {
    notes.push_back({.bytes = report.SerializeAsString()});
    next_report_ = now + kReportInterval;
  }
  return notes;
}

bool Exchange::HasSaved(const std::string& sibling, uint64_t change) const {
  // A wiped sibling comes back under another store id, and only its present life counts.
  const Sibling* latest = nullptr;
  for (const auto& [id, known] : siblings_) {
    if (known.name == sibling && (latest == nullptr || latest->heard < known.heard))
      latest = &known;
  }
  return latest != nullptr && latest->confirmed >= change;
}

}  // namespace gapless::sites
