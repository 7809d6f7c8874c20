#include "common/store/child_store.h"

#include <limits>

#include "common/base/status.h"
#include "common/model/coarse_spans.h"
#include "common/store/contents.h"
#include "common/store/format/part_records.h"
#include "common/store/format/records.h"

namespace gapless::store {
namespace {

constexpr size_t kMaxDroppedSpans = 64;
constexpr size_t kMaxScrubbedSpans = 64;

// Plain expiry is not listed, and a loss at a sibling may be withdrawn. So neither hides another
// reason.
Dropped Join(Dropped a, Dropped b) {
  const bool gives_way = a.reason == GapReason::kExpired ||
                         (a.reason == GapReason::kLostAtSibling && b.reason != GapReason::kExpired);
  return {gives_way ? b.reason : a.reason, std::max(a.revision, b.revision)};
}

}  // namespace

ChildStore::ChildStore(Contents& contents, ChildId id, ChildState state)
    : store_state_(contents.state),
      commit_(contents.commit),
      cache_(contents.cache),
      id_(id),
      state_(std::move(state)),
      dirty_(commit_, *this),
      catalog_(commit_.buffer, id, *this),
      blocks_(commit_.buffer, id, contents.unrecorded_holes),
      seals_(commit_.buffer, id),
      subscribers_(state_.subscribers, dirty_, store_state_.revision),
      changes_(store_state_, catalog_, subscribers_, dirty_),
      replica_(catalog_, dirty_) {
  for (const auto& span : state_.dropped) changes_.LoadRevision(span.value.revision);
}

ChildStore::~ChildStore() { Post(Event::kCleared); }

TimeRange ChildStore::DeferredSpan() const {
  const std::optional<Deferral>& deferral = replica_.progress().deferral;
  if (!deferral) return {};
  return {deferral->after, std::max({deferral->after + Millis(1), extent().before, Now()})};
}

TimeRange ChildStore::AwaitedSpan() const {
  TimeRange awaited;
  for (const auto& [sibling, mark] : state_.siblings) awaited = awaited.Hull(mark.awaited);
  return awaited;
}

void ChildStore::DoubtSiblingMarks() {
  Post(Event::kRecompare);
  if (state_.siblings.empty()) return;
  for (auto& [sibling, mark] : EditState().siblings) mark.revision = {};
}

ChildState& ChildStore::EditState() {
  dirty_.MarkState();
  return state_;
}

void ChildStore::NoteDefined(Part& part) {
  changes_.NoteDefined(part);
  cache_.NoteDefined(*this, part);
}

Part& ChildStore::AddPart(const Labels& labels, const Chart* chart, uint32_t number,
                          ValueKind kind) {
  const PartId id = state_.next_part_id;
  GAPLESS_CHECK(Raw(id) < std::numeric_limits<uint32_t>::max());
  EditState().next_part_id = After(id);
  Part& part = catalog_.Add(id, labels, chart, number, kind);
  NoteDefined(part);
  return part;
}

void ChildStore::SetPriority(Part& part, bool is_priority) {
  if (part.is_priority() == is_priority) return;
  NoteDefined(part);
  catalog_.SetPriority(part, is_priority);
}

absl::StatusOr<Part*> ChildStore::FindRoom(const Chart& chart, const Labels& dimension,
                                           bool is_priority) {
  const ValueKind kind = KindOf(dimension);
  if (kind == ValueKind::kFloat) {
    GAPLESS_ASSIGN_OR_RETURN(Part * alike, catalog_.FindLastFloatPart(chart, is_priority));
    if (alike != nullptr && Catalog::HasRoom(*alike, dimension)) return alike;
  }
  GAPLESS_ASSIGN_OR_RETURN(const Part* last, catalog_.FindLastPart(chart));
  Part& added = AddPart(chart.labels, &chart, last->number() + 1, kind);
  SetPriority(added, is_priority);
  return &added;
}

absl::StatusOr<std::optional<Series>> ChildStore::Revive(const Chart& chart,
                                                         const Labels& dimension) {
  if (state_.decisions.deletions.empty()) return std::nullopt;
  GAPLESS_ASSIGN_OR_RETURN(const auto series, catalog_.FindSeries(chart, StandInFor(dimension)));
  if (!series) return std::nullopt;
  NoteDefined(*series->part);
  catalog_.Rename(*series, dimension);
  return series;
}

absl::StatusOr<Series> ChildStore::AddSeries(const Chart& chart, const Labels& dimension,
                                             Part& preferred, std::optional<Time> active_at) {
  GAPLESS_ASSIGN_OR_RETURN(const auto revived, Revive(chart, dimension));
  if (revived) return *revived;
  Part* part = &preferred;
  if (!Catalog::HasRoom(*part, dimension)) {
    GAPLESS_ASSIGN_OR_RETURN(part, FindRoom(chart, dimension, preferred.is_priority()));
  }
  NoteDefined(*part);
  const Series series = catalog_.AddDimension(*part, dimension);
  if (active_at) active_series_.Presume(*part, MaskOf(series.dimension), *active_at);
  return series;
}

absl::StatusOr<Series> ChildStore::AddSeries(const SeriesName& name, const Chart* chart,
                                             bool is_priority) {
  if (chart != nullptr) {
    GAPLESS_ASSIGN_OR_RETURN(const auto revived, Revive(*chart, name.dimension));
    if (revived) return *revived;
  }
  GAPLESS_ASSIGN_OR_RETURN(
      Part * part, chart == nullptr ? &AddPart(name.chart, nullptr, 0, KindOf(name.dimension))
                                    : FindRoom(*chart, name.dimension, is_priority));
  SetPriority(*part, is_priority);
  return AddSeries(part->chart(), name.dimension, *part);
}

absl::StatusOr<Series> ChildStore::FindOrAddSeries(const SeriesName& name) {
  GAPLESS_ASSIGN_OR_RETURN(const auto series, catalog_.FindSeries(name));
  if (series) return *series;
  GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, catalog_.FindChart(name.chart));
  return AddSeries(name, chart, /*is_priority=*/false);
}

absl::Status ChildStore::Describe(const Chart& chart, const Metadata& metadata) {
  if (chart.metadata == metadata) return absl::OkStatus();
  // Subscribers hear of the change by any one part's definition.
  GAPLESS_ASSIGN_OR_RETURN(Part * last, catalog_.FindLastPart(chart));
  NoteDefined(*last);
  catalog_.Describe(*last, metadata);
  return absl::OkStatus();
}

void ChildStore::Index(PartId id, size_t limit) {
  dirty_.MarkEdited();
  catalog_.Index(id, limit);
}

void ChildStore::NoteThinned(Part& part, Thinning more) {
  const Thinning old = part.thinning();
  SetThinning(part, {old.dimensions | more.dimensions, std::max(old.until, more.until)});
}

void ChildStore::SetThinning(Part& part, Thinning thinning) {
  BlockTable::SetThinning(part, thinning);
  dirty_.MarkPart(part);
}

void ChildStore::UnbindAll() {
  ++EditState().binding_epoch;
  replica_.UnbindLoaded();
  catalog_.ForgetRemoteIds();
}

void ChildStore::DropPart(Part& part, GapReason reason) {
  changes_.EndRevision();
  AddDropped(part.extent(), {reason, part.last_change()});
  // A subscriber that waits for this store to fetch the part must hear that it never will.
  if (const auto pending = part.ledger().PendingAfter()) {
    AddNamelessLoss({*pending, part.extent().before}, reason);
  }
  RemovePart(part);
}

void ChildStore::RemovePart(Part& part) {
  changes_.EndRevision();
  // No answer will end the requests that are in flight for the part.
  if (part.binding()) Post(Event::kReplan);
  SetLedger(part, {});
  replica_.SetBinding(part, std::nullopt);
  head_.Clear(part);
  head_.Remove(part);
  active_series_.Remove(part);
  for (const RecordKind kind : {RecordKind::kPartDefinition, RecordKind::kPartState}) {
    commit_.buffer.Delete(tables::Table::kState, StateKey{kind, id_, Raw(part.id())}.Encode());
  }
  catalog_.Remove(part);
}

void ChildStore::Clear() {
  changes_.Clear();
  for (const RecordKind kind :
       {RecordKind::kPartDefinition, RecordKind::kPartState, RecordKind::kSeal, RecordKind::kLog}) {
    commit_.buffer.DeleteRange(StateKey::All(kind, id_));
  }
  for (const RecordKind kind : kDerivedKinds) commit_.buffer.DeleteRange(StateKey::All(kind, id_));
  blocks_.Clear();
  replica_.Clear();
  catalog_.Clear();
  head_ = {};
  active_series_ = {};
  log_ = {};
  EditState() = {.name = state_.name,
                 .next_part_id = state_.next_part_id,
                 .decisions = state_.decisions,
                 .erasure = {.has_samples_in_files = state_.erasure.has_samples_in_files,
                             .has_labels_in_files =
                                 state_.erasure.has_labels_in_files || state_.erasure.next}};
  commit_.cleared_children.push_back(id_);
  Post(Event::kCleared);
}

absl::Status ChildStore::PutSeal(const gapless::Seal& seal) {
  GAPLESS_ASSIGN_OR_RETURN(const auto old, seals_.Find(seal.span.before, seal.origin));
  if (old && !seal.Outdates(*old)) return absl::OkStatus();
  seals_.Put(seal, EditState().seals_revision = store_state_.Advance());
  return absl::OkStatus();
}

void ChildStore::RemoveSealsUntil(Time time) {
  seals_.RemoveUntil(time);
  const TimeRange removed{kAllTime.after, SealPeriodOf(time + Millis(1)).after};
  EditState().flawed.Erase(removed);
  EditState().closed.Erase(removed);
}

void ChildStore::NoteFlawed(TimeRange range) {
  AddCoarsely(range, EditState().flawed, kMaxScrubbedSpans);
}

void ChildStore::NoteClosed(TimeRange range) {
  AddCoarsely(range, EditState().closed, kMaxScrubbedSpans);
  EditState().flawed.Erase(range);
}

void ChildStore::NoteUnsealed(TimeRange range) {
  constexpr size_t kMaxUnsealedSpans = 64;
  if (range.after >= state_.sealed_until) return;
  IntervalMap<Revision>& unsealed = EditState().unsealed;
  unsealed.Set(range.Intersect({kAllTime.after, state_.sealed_until}), store_state_.Advance());
  unsealed.Coarsen(
      kMaxUnsealedSpans,
      [](const auto& a, const auto& b) { return b.range.after - a.range.before; },
      [](Revision a, Revision b) { return std::max(a, b); });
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

absl::StatusOr<SavedPartState> ChildStore::ReadState(PartId id) const {
  absl::StatusOr<SavedPartState> saved = ReadPartState(commit_.buffer, id_, id);
  if (saved.ok() && saved->binding_epoch != state_.binding_epoch) {
    saved->binding.reset();
    saved->bound_series.clear();
  }
  return saved;
}

void ChildStore::NoteLoaded(Part& part, Revision defined, SavedPartState saved) {
  changes_.Load(part, defined, saved.extent, saved.revision, saved.changed,
                std::move(saved.ledger));
  BlockTable::Load(part, saved.sealed, saved.sealed_samples, saved.sealed_bytes,
                   saved.sealed_revision);
  BlockTable::SetThinning(part, saved.thinning);
  SeriesBudget::Load(part, saved.written);
  replica_.Load(part, saved.binding, std::move(saved.bound_series), saved.known_until,
                saved.known_revision);
  active_series_.Presume(part, ~saved.ended_dimensions, saved.extent.before);
  Head::NoteOccupied(part, {kAllTime.after, saved.extent.before});
  cache_.NoteLoaded(*this, part);
}

void ChildStore::Unload(Part& part) {
  if (log_.records > 0 && part.sealed_revision() > log_.since) ++log_.unloaded_parts;
  head_.Remove(part);
  active_series_.Remove(part);
  replica_.Unload(part);
  catalog_.Unload(part);
}

absl::Status ChildStore::Save() {
  changes_.EndRevision();
  const auto encode = [&](RecordKind kind, const Part* part) {
    if (part == nullptr) {
      return kind == RecordKind::kChild ? EncodeChild(state_) : EncodeProgress(replica_.progress());
    }
    catalog_.NoteSaved(*part);
    return kind == RecordKind::kPartState ? EncodePartState(*part, state_.binding_epoch)
                                          : EncodeDefinition(*part);
  };
  dirty_.Drain(catalog_, [&](RecordKind kind, const Part* part) {
    const StateKey key{kind, id_, part == nullptr ? 0 : Raw(part->id())};
    commit_.buffer.Put(tables::Table::kState, key.Encode(), encode(kind, part));
  });
  return catalog_.Save();
}

}  // namespace gapless::store
