#include "common/store/changes/change_tracker.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace gapless::store {

Revision ChangeTracker::OpenRevision() {
  if (!open_) {
    dirty_.MarkEdited();
    open_ = Change{.revision = store_state_.Advance()};
    open_earliest_ = kAllTime.before;
  }
  return open_->revision;
}

// Lists `part` in the open revision, once.
Revision ChangeTracker::Join(const Part& part) {
  const Revision revision = OpenRevision();
  if (part.last_change() != revision) open_->parts.push_back({.part = part.id()});
  return revision;
}

void ChangeTracker::EndRevision() {
  if (!open_) return;
  Change change = *std::exchange(open_, std::nullopt);
  for (Change::Entry& entry : change.parts)
    entry.extent = catalog_.FindLoaded(entry.part)->extent();
  Publish(std::move(change), open_earliest_);
}

void ChangeTracker::NoteDefined(Part& part) {
  part.definition_revision_ = Join(part);
  dirty_.MarkDefinition(part);
}

void ChangeTracker::Touch(Part& part, TimeRange range) {
  if (range.empty()) return;
  const Revision revision = Join(part);
  const TimeRange late = range.Intersect({kAllTime.after, part.extent_.before});
  if (!late.empty()) MarkChanged(part, late, revision);
  NoteWrite(part, range, revision);
  open_earliest_ = std::min(open_earliest_, range.after);
  dirty_.MarkPart(part);
}

void ChangeTracker::SetLedger(Part& part, Ledger ledger) {
  catalog_.NoteLedger(part, ledger);
  ShowLedger(part, std::move(ledger));
  dirty_.MarkPart(part);
}

void ChangeTracker::ShowLedger(Part& part, Ledger ledger) {
  part.SetExtra(&Part::Extras::ledger, std::move(ledger));
}

Revision ChangeTracker::BeginAppend() {
  EndRevision();
  dirty_.MarkEdited();
  return store_state_.Advance();
}

void ChangeTracker::MarkChanged(Part& part, TimeRange range, Revision revision) {
  IntervalMap<Revision> changed = part.changed_.ToMap();
  changed.Set(range, revision);
  // Joining two marks makes a peer fetch the time between them, but only a peer that has seen the
  // earlier write and not the later. The older the two are, the less likely it is that one asks.
  const auto cost = [&](const auto& a, const auto& b) {
    const uint64_t age = Raw(revision) - Raw(std::max(a.value, b.value));
    return static_cast<double>(a.range.Hull(b.range).length().count()) /
           static_cast<double>(age + 1);
  };
  changed.Coarsen(kMaxChangedSpans, cost, [](Revision a, Revision b) { return std::max(a, b); });
  part.changed_ = ChangedSpans(changed);
}

void ChangeTracker::NoteWrite(Part& part, TimeRange range, Revision revision) {
  // A run's first write is marked even at the end of the part. After a restore from a backup, that
  // mark tells a parent where the two histories part.
  if (part.revision_ <= store_state_.RunStart(revision)) {
    const Time after = part.extent_.empty() ? range.after : part.extent_.before;
    if (after < range.before) MarkChanged(part, {after, range.before}, revision);
  }
  part.extent_ = part.extent_.Hull(range);
  part.revision_ = revision;
  extent_ = extent_.Hull(range);
  last_change_ = std::max(last_change_, revision);
}

void ChangeTracker::Publish(Change change, Time earliest) {
  last_change_ = change.revision;
  subscribers_.NoteWrite(change.revision, earliest);
  if (is_followed()) feeds_.Push(std::make_shared<const Change>(std::move(change)));
}

void ChangeTracker::LoadRevision(Revision revision) {
  last_change_ = std::max(last_change_, revision);
}

void ChangeTracker::Load(Part& part, Revision defined, TimeRange extent, Revision revision,
                         const IntervalMap<Revision>& changed, Ledger ledger) {
  part.definition_revision_ = defined;
  part.extent_ = extent;
  part.revision_ = revision;
  part.changed_ = ChangedSpans(changed);
  ShowLedger(part, std::move(ledger));
  LoadExtent(extent);
  LoadRevision(part.last_change());
}

void ChangeTracker::Clear() {
  EndRevision();
  extent_ = {};
}

}  // namespace gapless::store
