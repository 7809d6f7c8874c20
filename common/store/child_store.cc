#include "common/store/child_store.h"

#include <limits>

#include "common/base/status.h"
#include "common/store/format/records.h"

namespace gapless::store {
namespace {

constexpr size_t kMaxDroppedSpans = 64;

// Plain expiry is no news to anyone, so any other reason outranks it.
Dropped Join(Dropped a, Dropped b) {
  return {a.reason == GapReason::kExpired ? b.reason : a.reason, std::max(a.revision, b.revision)};
}

}  // namespace

ChildStore::ChildStore(StoreState& store_state, PendingCommit& commit, ChildId id, ChildState state)
    : store_state_(store_state),
      commit_(commit),
      id_(id),
      state_(std::move(state)),
      dirty_(commit, state_.name),
      blocks_(commit.buffer, id),
      subscribers_(state_.subscribers, dirty_, store_state.revision),
      changes_(store_state, catalog_, subscribers_, dirty_),
      replica_(dirty_) {
  for (const auto& span : state_.dropped) changes_.LoadRevision(span.value.revision);
}

ChildStore::~ChildStore() { Post(Event::kCleared); }

ChildState& ChildStore::EditState() {
  dirty_.MarkState();
  return state_;
}

std::vector<Part*> ChildStore::PendingParts() const {
  std::vector<Part*> parts(pending_parts().begin(), pending_parts().end());
  std::ranges::sort(parts, {}, &Part::id);
  return parts;
}

Part& ChildStore::AddPart(const Labels& labels, uint32_t number) {
  const PartId id = state_.next_part_id;
  GAPLESS_CHECK(Raw(id) < std::numeric_limits<uint32_t>::max());
  EditState().next_part_id = PartId{Raw(id) + 1};
  Part& part = catalog_.Add(id, labels, number);
  changes_.NoteDefined(part);
  return part;
}

SeriesRef ChildStore::AddSeries(const Labels& chart, const Labels& dimension, Part* preferred,
                                std::optional<Time> active_at) {
  Part* part = preferred;
  if (part == nullptr || !Catalog::HasRoom(*part, dimension)) {
    const Chart* existing = catalog_.FindChart(chart);
    part = existing == nullptr ? &AddPart(chart, 0) : existing->parts.back();
    if (!Catalog::HasRoom(*part, dimension)) part = &AddPart(chart, part->number() + 1);
  }
  changes_.NoteDefined(*part);
  const SeriesRef series = catalog_.AddDimension(*part, dimension);
  if (active_at) active_series_.Presume(*part, MaskOf(series.dimension), *active_at);
  return series;
}

void ChildStore::Describe(const Chart& chart, const Metadata& metadata) {
  if (chart.metadata == metadata) return;
  Catalog::Describe(*chart.parts.front(), metadata);
  for (Part* part : chart.parts) changes_.NoteDefined(*part);
}

void ChildStore::DropPart(Part& part, GapReason reason) {
  changes_.EndRevision();
  AddDropped(part.extent(), {reason, part.last_change()});
  // A subscriber that waits for this store to fetch the part must hear that it never will.
  if (const auto pending = part.ledger().PendingAfter()) {
    AddNamelessLoss({*pending, part.extent().before}, reason);
  }
  // No answer will end the requests that are in flight for the part.
  if (part.binding()) Post(Event::kReplan);
  SetLedger(part, {});
  replica_.SetBinding(part, std::nullopt);
  head_.Clear(part);
  active_series_.Remove(part);
  for (const RecordKind kind : {RecordKind::kPartDefinition, RecordKind::kPartState}) {
    commit_.buffer.Delete(tables::Table::kState, StateKey{kind, id_, Raw(part.id())}.Encode());
  }
  catalog_.Remove(part);
}

void ChildStore::Clear() {
  changes_.Clear();
  for (const RecordKind kind :
       {RecordKind::kPartDefinition, RecordKind::kPartState, RecordKind::kLog}) {
    commit_.buffer.DeleteRange(StateKey::All(kind, id_));
  }
  blocks_.Clear();
  replica_.Clear();
  catalog_ = {};
  head_ = {};
  active_series_ = {};
  log_ = {};
  EditState() = {.name = state_.name, .next_part_id = state_.next_part_id};
  commit_.cleared_children.push_back(id_);
  Post(Event::kCleared);
}

void ChildStore::AddNamelessLoss(TimeRange range, GapReason reason) {
  AddDropped(range, {reason, changes_.OpenRevision()});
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

void ChildStore::LoadPart(Part& part, SavedPartState saved) {
  changes_.Load(part, saved.extent, saved.revision, std::move(saved.changed),
                std::move(saved.ledger));
  BlockTable::Load(part, saved.sealed, saved.sealed_samples, saved.sealed_revision);
  replica_.Load(part, std::move(saved.binding), saved.known_until, saved.known_revision);
  active_series_.Presume(part, ~saved.ended_dimensions, saved.extent.before);
}

void ChildStore::Save() {
  changes_.EndRevision();
  const auto encode = [&](RecordKind kind, const Part* part) {
    if (part == nullptr) {
      return kind == RecordKind::kChild ? EncodeChild(state_) : EncodeProgress(replica_.progress());
    }
    return kind == RecordKind::kPartState ? EncodePartState(*part) : EncodeDefinition(*part);
  };
  dirty_.Drain(catalog_, [&](RecordKind kind, const Part* part) {
    const StateKey key{kind, id_, part == nullptr ? 0 : Raw(part->id())};
    commit_.buffer.Put(tables::Table::kState, key.Encode(), encode(kind, part));
  });
}

}  // namespace gapless::store
