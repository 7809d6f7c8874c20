#include "common/replication/send/announcer.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

// A batch ends after these, even if none of them had to be announced.
constexpr size_t kExaminedPerBatch = 4096;
constexpr size_t kSpareEntries = 1024;

void PutChanges(const store::Part& part, TimeRange extent, Revision known,
                v1::Announcement& announcement) {
  announcement.set_part(Raw(part.id()));
  if (!extent.empty()) PutSpan(extent, *announcement.mutable_extent());
  for (const auto& [range, revision] : part.changed()) {
    if (revision <= known) continue;
    v1::Change& change = *announcement.add_changes();
    PutSpan(range, *change.mutable_span());
    change.set_revision(Raw(revision));
  }
}

}  // namespace

void PutDefinition(const store::Part& part, v1::Definition& definition) {
  definition.set_labels(std::string(part.chart().labels.packed()));
  definition.set_number(part.number());
  definition.set_kind(static_cast<v1::ValueKind>(part.kind()));
  definition.set_is_priority(part.is_priority());
  definition.set_type(static_cast<v1::MetricType>(part.chart().metadata.type));
  definition.set_help(part.chart().metadata.help.str());
  definition.set_ended_dimensions(store::ActiveSeries::EndedOf(part));
  for (const store::Dimension& dimension : part.dimensions()) {
    definition.add_dimensions(std::string(dimension.labels.packed()));
  }
}

void PutAnnouncement(const store::Part& part, TimeRange extent, v1::Announcement& announcement) {
  PutDefinition(part, *announcement.mutable_definition());
  PutChanges(part, extent, Revision{0}, announcement);
}

void PutDropped(const store::ChildStore& child, Revision known, v1::Batch& batch) {
  for (const auto& [range, dropped] : child.state().dropped) {
    if (dropped.revision <= known) continue;
    v1::Absence& absence = *batch.add_dropped();
    PutSpan(range, *absence.mutable_span());
    absence.set_reason(static_cast<v1::GapReason>(dropped.reason));
  }
}

Announcer::Announcer(const store::ChildStore& child, const Knowledge& knowledge)
    : child_(child),
      lacks_definitions_(knowledge.lacks_definitions),
      floor_{.changes = knowledge.complete,
             .definition = knowledge.lacks_definitions ? Revision{0} : knowledge.complete},
      priority_floor_(knowledge.lacks_definitions ? Revision{0} : knowledge.priority),
      resumed_(knowledge.pass),
      complete_(knowledge.complete) {
  Rescan();
  if (!resumed_) return;
  pass_ = {resumed_->revision, stale_};
  pass_->ahead.RemoveBefore(resumed_->next_part);
}

Announcer::Told Announcer::Of(PartId part) const {
  const auto it = told_.find(part);
  Told told = it == told_.end() ? Told() : it->second;
  Revision passed = pass_ && passed_.Contains(part) ? pass_->revision : Revision{0};
  if (resumed_ && part < resumed_->next_part) passed = std::max(passed, resumed_->revision);
  if (priority_floor_ > passed && child_.catalog().priority().Contains(part))
    passed = priority_floor_;
  told.changes = std::max({told.changes, floor_.changes, passed});
  told.definition = std::max({told.definition, floor_.definition, passed});
  return told;
}

bool Announcer::IsNews(const store::Part& part, const Told& told) {
  return part.revision() > told.changes || part.definition_revision() > told.definition;
}

bool Announcer::TryStream(const store::Part& part, Revision revision) {
  const Revision defined = part.definition_revision();
  if (IsStale(part.id()) || (defined > floor_.definition && defined > Of(part.id()).definition)) {
    return false;
  }
  told_[part.id()].changes = revision;
  streaming_.Add(part.id());
  return true;
}

void Announcer::MarkStale(PartId part) {
  streaming_.Remove(part);
  stale_.Add(part);
  if (child_.catalog().priority().Contains(part)) stale_priority_.Add(part);
  unsure_.Remove(part);
}

void Announcer::MarkFresh(PartId part) {
  unsure_.Remove(part);
  stale_priority_.Remove(part);
  if (stale_.Remove(part) && stale_.empty() && pass_) pass_->ahead = {};
}

void Announcer::Rescan() {
  const store::Catalog& catalog = child_.catalog();
  const auto may_be_news = [&](const store::Summary& parts) {
    return parts.last_change > floor_.definition;
  };
  for (const PartId id : catalog.Select(may_be_news)) {
    const store::Part* part = catalog.FindLoaded(id);
    if (IsStale(id) || (part != nullptr && !IsNews(*part, Of(id)))) continue;
    MarkStale(id);
    if (part == nullptr) unsure_.Add(id);
  }
}

size_t Announcer::Announce(const store::Part& part, TimeRange extent, bool streaming,
                           v1::Batch& batch) {
  Told told = Of(part.id());
  v1::Announcement& announcement = *batch.add_announcements();
  // A part that has only now become a priority part is not covered by their floor.
  const bool is_defined_anew = part.definition_revision() > told.definition;
  PutChanges(part, extent, is_defined_anew ? floor_.changes : told.changes, announcement);
  if (is_defined_anew) {
    PutDefinition(part, *announcement.mutable_definition());
    told.definition = part.definition_revision();
    const Time held_after = std::min(part.held().empty() ? extent.before : part.held().after,
                                     part.ledger().PendingAfter().value_or(extent.before));
    if (lacks_definitions_)
      announcement.set_empty_for(extent.Intersect({Time(), held_after}).length().count());
  }
  announcement.set_streaming(streaming);
  told.changes = Revision{batch.revision()};
  if (streaming) {
    streaming_.Add(part.id());
  } else {
    streaming_.Remove(part.id());
  }
  if (pass_ && part.last_change() <= pass_->revision && told_.size() >= kSpareEntries &&
      !told_.contains(part.id())) {
    passed_.Add(part.id());
  } else {
    told_[part.id()] = told;
  }
  MarkFresh(part.id());
  return announcement.ByteSizeLong();
}

bool Announcer::HasNews(Scope scope) const {
  if (scope == Scope::kAll) {
    return !has_completed_ || !stale_.empty() || child_.last_change() > complete_;
  }
  return !stale_priority_.empty() ||
         (!has_completed_priority_ && !has_completed_ && !child_.catalog().priority().empty());
}

absl::Status Announcer::AnnounceSome(store::PartSet& parts, size_t bytes, bool stream_all,
                                     v1::Batch& batch) {
  for (size_t used = 0, examined = 0;
       !parts.empty() && used < bytes && examined < kExaminedPerBatch;) {
    const PartId id = *parts.begin();
    parts.Remove(id);
    if (!IsStale(id)) continue;
    if (child_.catalog().FindLoaded(id) == nullptr) ++examined;
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(id));
    if (part == nullptr || (unsure_.Contains(id) && !IsNews(*part, Of(id)))) {
      MarkFresh(id);
    } else {
      used += Announce(*part, part->extent(), stream_all, batch);
    }
  }
  return absl::OkStatus();
}

absl::Status Announcer::ContinuePass(Scope scope, size_t bytes, bool stream_all, v1::Batch& batch) {
  const Revision now{batch.revision()};
  const bool is_of_all = scope == Scope::kAll;
  std::optional<Pass>& pass = is_of_all ? pass_ : priority_pass_;
  const store::PartSet& stale = is_of_all ? stale_ : stale_priority_;
  if (!pass) pass = {now, stale};
  GAPLESS_RETURN_IF_ERROR(AnnounceSome(pass->ahead, bytes, stream_all, batch));
  if (pass->ahead.empty()) {
    const Revision revision = stale.empty() ? now : pass->revision;
    is_of_all ? Complete(revision, batch) : CompletePriority(revision, batch);
  } else if (is_of_all) {
    batch.mutable_pass()->set_revision(Raw(pass->revision));
    batch.mutable_pass()->set_next_part(Raw(*pass->ahead.begin()));
  }
  return absl::OkStatus();
}

void Announcer::CompleteIfCurrent(v1::Batch& batch) {
  if (stale_.empty()) {
    Complete(Revision{batch.revision()}, batch);
  } else if (stale_priority_.empty() && !child_.catalog().priority().empty()) {
    CompletePriority(Revision{batch.revision()}, batch);
  }
}

void Announcer::CompletePriority(Revision revision, v1::Batch& batch) {
  batch.set_priority_behind(batch.revision() - Raw(revision));
  has_completed_priority_ = true;
  priority_pass_.reset();
}

void Announcer::Complete(Revision revision, v1::Batch& batch) {
  PutDropped(child_, complete_, batch);
  batch.set_complete_behind(batch.revision() - Raw(revision));
  complete_ = revision;
  // After a pass that began in an earlier subscription, the receiver waits for one of this.
  has_completed_ = !resumed_ || revision != resumed_->revision || Raw(revision) == batch.revision();
  floor_.changes = floor_.definition = std::max(floor_.changes, revision);
  pass_.reset();
  if (stale_priority_.empty()) priority_pass_.reset();
  passed_ = {};
  Prune();
}

// Forgets what the floor implies, and the parts that have left memory.
void Announcer::Prune() {
  const store::PartSet& loaded = child_.catalog().loaded();
  const size_t usual = 2 * loaded.size() + kSpareEntries;
  if (streaming_.size() > usual) streaming_ = streaming_.Intersect(loaded);
  if (told_.size() < kSpareEntries) return;
  const bool has_many_unloaded = told_.size() > usual;
  absl::erase_if(told_, [&](const auto& entry) {
    const auto& [part, told] = entry;
    return (told.changes <= floor_.changes && told.definition <= floor_.definition) ||
           (has_many_unloaded && !loaded.Contains(part));
  });
  if (told_.capacity() > 4 * kSpareEntries) told_.rehash(0);
}

}  // namespace gapless::replication
