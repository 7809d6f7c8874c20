#include "common/store/child_store.h"

#include <algorithm>
#include <limits>

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/samples/write_marks.h"

namespace gapless {
namespace {

constexpr size_t kMaxDroppedSpans = 64;
constexpr size_t kMaxRecentWrites = 256;
// A reader that keeps up reports every second. Saving that would only wear the disk.
constexpr Millis kSubscriberSaveStep = std::chrono::seconds(30);

// Plain expiry is no news to anyone, so any other reason outranks it.
Dropped Join(Dropped a, Dropped b) {
  return {a.reason == GapReason::kExpired ? b.reason : a.reason, std::max(a.revision, b.revision)};
}

}  // namespace

ChildStore::ChildStore(StoreState& store_state, ChildId id, ChildState state)
    : store_state_(store_state),
      id_(id),
      state_(std::move(state)),
      recent_since_(store_state.revision) {
  for (const auto& span : state_.dropped)
    last_change_ = std::max(last_change_, span.value.revision);
}

void ChildStore::MarkEdited() {
  if (!std::exchange(is_edited_, true)) store_state_.edited_children.push_back(this);
}

ChildState& ChildStore::EditState() {
  MarkEdited();
  state_is_unsaved_ = true;
  return state_;
}

Progress& ChildStore::EditProgress() {
  MarkEdited();
  progress_is_unsaved_ = true;
  return progress_;
}

void ChildStore::SaveState(Part& part) {
  MarkEdited();
  if (!std::exchange(part.state_is_unsaved, true)) unsaved_parts_.push_back(part.id);
}

Revision ChildStore::OpenRevision() {
  if (!open_) {
    MarkEdited();
    open_ = Change{.revision = store_state_.Advance()};
    open_earliest_ = kAllTime.before;
  }
  return open_->revision;
}

void ChildStore::SaveDefinition(Part& part) {
  const Revision revision = OpenRevision();
  if (part.last_change() != revision) open_->parts.push_back({.part = part.id});
  part.definition_revision = revision;
  part.definition_is_unsaved = true;
  SaveState(part);
}

Part& ChildStore::AddPart(const Labels& labels, uint32_t number) {
  const PartId id = state_.next_part_id;
  GAPLESS_CHECK(Raw(id) < std::numeric_limits<uint32_t>::max());
  EditState().next_part_id = PartId{Raw(id) + 1};
  Part& part = catalog_.Add(id, labels, number);
  SaveDefinition(part);
  return part;
}

SeriesRef ChildStore::AddSeries(const Labels& chart, const Labels& dimension, Part* preferred) {
  Part* part = preferred;
  if (part == nullptr || !Catalog::HasRoom(*part, dimension)) {
    const Chart* existing = catalog_.FindChart(chart);
    part = existing == nullptr ? &AddPart(chart, 0) : existing->parts.back();
    if (!Catalog::HasRoom(*part, dimension)) part = &AddPart(chart, part->number + 1);
  }
  SaveDefinition(*part);
  return catalog_.AddDimension(*part, dimension);
}

void ChildStore::Describe(Chart& chart, const Metadata& metadata) {
  if (chart.metadata == metadata) return;
  chart.metadata = metadata;
  for (Part* part : chart.parts) SaveDefinition(*part);
}

void ChildStore::DropPart(Part& part, GapReason reason) {
  EndRevision();
  AddDropped(part.extent, {reason, part.last_change()});
  // A reader that waits for this store to fetch the part must hear that it never will.
  if (const auto pending = part.ledger().PendingAfter()) {
    AddDropped({*pending, part.extent.before}, {reason, OpenRevision()});
  }
  // No answer will end the requests that are in flight for it.
  if (part.binding) Replan();
  SetLedger(part, {});
  head_.Clear(part);
  active_series_.Remove(part);
  for (const RecordKind kind : {RecordKind::kPartDefinition, RecordKind::kPartState}) {
    store_state_.buffer.Delete(Table::kState, StateKey{kind, id_, Raw(part.id)}.Encode());
  }
  catalog_.Remove(part);
}

void ChildStore::Clear() {
  EndRevision();
  for (const RecordKind kind :
       {RecordKind::kPartDefinition, RecordKind::kPartState, RecordKind::kLog}) {
    store_state_.buffer.DeleteRange(StateKey::All(kind, id_));
  }
  store_state_.buffer.DeleteRange(BlockKey::All(id_));
  store_state_.footprints.erase(name());
  ++clears_;
  catalog_ = {};
  head_ = {};
  active_series_ = {};
  log_ = {};
  extent_ = {};
  pending_parts_ = {};
  EditProgress() = {};
  EditState() = {.name = state_.name, .next_part_id = state_.next_part_id};
}

void ChildStore::MarkChanged(Part& part, TimeRange range, Revision revision) {
  MarkWrite(part.changed, range, revision, kMaxChangedSpans);
}

void ChildStore::NoteWrite(Part& part, TimeRange range, Revision revision) {
  if (part.revision <= store_state_.RunStart(revision)) {
    const Time after = part.extent.empty() ? range.after : part.extent.before;
    if (after < range.before) MarkChanged(part, {after, range.before}, revision);
  }
  if (part.empty_spans) part.empty_spans->NoteWrite(range, part.extent.before);
  part.extent = part.extent.Hull(range);
  part.revision = revision;
  extent_ = extent_.Hull(range);
  last_change_ = revision;
}

void ChildStore::NoteLogged(TimeRange range, Revision revision) {
  ++log_.records;
  // A replica that loses its log fetches the samples again.
  if (state_.upstream) return;
  Footprint& footprint = store_state_.footprints[name()];
  footprint.Note(range, revision);
  footprint.extent = extent_;
}

void ChildStore::NoteLogSealed(Revision revision) {
  if (!state_.upstream) store_state_.footprints[name()].sealed_revision = revision;
}

void ChildStore::Touch(Part& part, TimeRange range) {
  if (range.empty()) return;
  const Revision revision = OpenRevision();
  if (part.last_change() != revision) open_->parts.push_back({.part = part.id});
  const TimeRange late = range.Intersect({kAllTime.after, part.extent.before});
  if (!late.empty()) MarkChanged(part, late, revision);
  NoteWrite(part, range, revision);
  open_earliest_ = std::min(open_earliest_, range.after);
  SaveState(part);
}

void ChildStore::SetLedger(Part& part, Ledger ledger) {
  if (pending_parts_.empty()) pending_millis_ = 0;
  const Millis pending = ledger.PendingLength();
  pending_millis_ += static_cast<double>((pending - part.ledger().PendingLength()).count());
  if (pending > Millis(0)) {
    pending_parts_.insert(&part);
  } else {
    pending_parts_.erase(&part);
  }
  part.set_ledger(std::move(ledger));
  SaveState(part);
}

std::vector<Part*> ChildStore::PendingParts() const {
  std::vector<Part*> parts(pending_parts_.begin(), pending_parts_.end());
  std::ranges::sort(parts, {}, &Part::id);
  return parts;
}

void ChildStore::Restore(Part& part) {
  extent_ = extent_.Hull(part.extent);
  if (!state_.upstream) store_state_.footprints[name()].extent = extent_;
  last_change_ = std::max(last_change_, part.last_change());
  if (const Millis pending = part.ledger().PendingLength(); pending > Millis(0)) {
    pending_parts_.insert(&part);
    pending_millis_ += static_cast<double>(pending.count());
  }
}

void ChildStore::AddDropped(TimeRange range, Dropped dropped) {
  IntervalMap<Dropped>& all = EditState().dropped;
  all.Update(range, [&](std::optional<Dropped> old) {
    return std::optional(old ? Join(*old, dropped) : dropped);
  });
  all.Coarsen(
      kMaxDroppedSpans, [](const auto& a, const auto& b) { return a.range.Hull(b.range).length(); },
      Join);
}

void ChildStore::AddDroppedAtSource(TimeRange range, GapReason reason) {
  AddDropped(range, {reason, OpenRevision()});
}

void ChildStore::EndRevision() {
  if (!open_) return;
  Change change = *std::exchange(open_, std::nullopt);
  for (Change::Entry& entry : change.parts) entry.extent = catalog_.Find(entry.part)->extent;
  Publish(std::move(change), open_earliest_);
}

Revision ChildStore::BeginAppend() {
  EndRevision();
  MarkEdited();
  return store_state_.Advance();
}

void ChildStore::Publish(Change change, Time earliest) {
  last_change_ = change.revision;
  for (auto& [name, subscriber] : state_.subscribers) {
    if (earliest >= subscriber.needs_after) continue;
    subscriber.needs_after = earliest;
    EditState();
  }
  recent_writes_.emplace_back(change.revision, earliest);
  if (recent_writes_.size() > kMaxRecentWrites) {
    recent_since_ = recent_writes_.front().first;
    recent_writes_.pop_front();
  }

  std::erase_if(feeds_, [](const auto& feed) { return feed.expired(); });
  if (feeds_.empty()) return;
  const auto shared = std::make_shared<const Change>(std::move(change));
  for (const auto& weak : feeds_) {
    if (const auto feed = weak.lock()) feed->Push(shared);
  }
}

std::shared_ptr<ChangeFeed> ChildStore::Follow() {
  std::erase_if(feeds_, [](const auto& feed) { return feed.expired(); });
  auto feed = std::make_shared<ChangeFeed>();
  feeds_.push_back(feed);
  return feed;
}

void ChildStore::NoteSubscriber(std::string_view name, Revision complete_revision,
                                Time complete_until, double completion) {
  const auto it = state_.subscribers.find(name);
  if (it == state_.subscribers.end()) return;
  Subscriber& subscriber = it->second;
  Time needs_after = complete_until;
  for (auto write = recent_writes_.rbegin();
       write != recent_writes_.rend() && write->first > complete_revision; ++write) {
    needs_after = std::min(needs_after, write->second);
  }
  if (complete_revision < recent_since_)
    needs_after = std::min(needs_after, subscriber.needs_after);

  const bool worth_saving = needs_after < subscriber.needs_after ||
                            (completion == 1) != (subscriber.completion == 1) ||
                            needs_after.time_since_epoch() / kSubscriberSaveStep !=
                                subscriber.needs_after.time_since_epoch() / kSubscriberSaveStep;
  subscriber = {needs_after, complete_revision, completion, /*is_presumed=*/false,
                subscriber.evicted};
  if (worth_saving) EditState();
}

void ChildStore::Save() {
  EndRevision();
  const auto put = [&](RecordKind kind, uint64_t number, std::string value) {
    store_state_.buffer.Put(Table::kState, StateKey{kind, id_, number}.Encode(), std::move(value));
  };
  for (const PartId id : std::exchange(unsaved_parts_, {})) {
    Part* part = catalog_.Find(id);
    if (part == nullptr) continue;
    if (std::exchange(part->definition_is_unsaved, false)) {
      put(RecordKind::kPartDefinition, Raw(id), EncodeDefinition(*part));
    }
    part->state_is_unsaved = false;
    put(RecordKind::kPartState, Raw(id), EncodePartState(*part));
  }
  if (std::exchange(state_is_unsaved_, false)) put(RecordKind::kChild, 0, EncodeChild(state_));
  if (std::exchange(progress_is_unsaved_, false)) {
    put(RecordKind::kProgress, 0, EncodeProgress(progress_));
  }
  is_edited_ = false;
}

}  // namespace gapless
