#include "common/replication/send/announcer.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

// A batch ends after these, even if none of them had to be announced.
constexpr size_t kExaminedPerBatch = 4096;
constexpr size_t kSpareEntries = 1024;

void PutDefinition(const store::Part& part, v1::Definition& definition) {
  definition.set_labels(part.chart().labels.packed());
  definition.set_number(part.number());
  definition.set_kind(static_cast<v1::ValueKind>(part.kind()));
  definition.set_type(static_cast<v1::MetricType>(part.chart().metadata.type));
  definition.set_help(part.chart().metadata.help);
  definition.set_ended_dimensions(store::ActiveSeries::EndedOf(part));
  for (const store::Dimension& dimension : part.dimensions()) {
    definition.add_dimensions(dimension.labels.packed());
  }
}

}  // namespace

Announcer::Announcer(const store::ChildStore& child, Revision complete, bool announce_all)
    : child_(child),
      floor_{.changes = complete, .definition = announce_all ? Revision{0} : complete},
      complete_(complete) {
  Rescan();
}

Announcer::Told Announcer::Of(PartId part) const {
  const auto it = told_.find(part);
  Told told = it == told_.end() ? Told() : it->second;
  const Revision passed = pass_revision_ && passed_.Contains(part) ? *pass_revision_ : Revision{0};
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
  Told& told = told_[part.id()];
  told.changes = revision;
  told.is_streaming = true;
  return true;
}

void Announcer::MarkStale(PartId part) {
  if (const auto it = told_.find(part); it != told_.end()) it->second.is_streaming = false;
  stale_.Add(part);
  unsure_.Remove(part);
}

void Announcer::MarkFresh(PartId part) {
  unsure_.Remove(part);
  if (stale_.Remove(part) && stale_.empty()) pass_ = {};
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
  announcement.set_part(Raw(part.id()));
  if (part.definition_revision() > told.definition) {
    PutDefinition(part, *announcement.mutable_definition());
    told.definition = part.definition_revision();
  }
  if (!extent.empty()) PutSpan(extent, *announcement.mutable_extent());
  for (const auto& [range, revision] : part.changed()) {
    if (revision <= told.changes) continue;
    v1::Change& change = *announcement.add_changes();
    PutSpan(range, *change.mutable_span());
    change.set_revision(Raw(revision));
  }
  announcement.set_streaming(streaming);
  told.changes = Revision{batch.revision()};
  told.is_streaming = streaming;
  if (pass_revision_ && part.last_change() <= *pass_revision_ && told_.size() >= kSpareEntries &&
      !told_.contains(part.id())) {
    passed_.Add(part.id());
  } else {
    told_[part.id()] = told;
  }
  MarkFresh(part.id());
  return announcement.ByteSizeLong();
}

bool Announcer::HasNews() const {
  return !has_completed_ || !stale_.empty() || child_.last_change() > complete_;
}

absl::Status Announcer::ContinuePass(size_t bytes, bool stream_all, v1::Batch& batch) {
  if (!pass_revision_) {
    pass_revision_ = Revision{batch.revision()};
    pass_ = stale_;
  }
  for (size_t used = 0, examined = 0;
       !pass_.empty() && used < bytes && examined < kExaminedPerBatch;) {
    const PartId id = *pass_.begin();
    pass_.Remove(id);
    if (!IsStale(id)) continue;
    if (child_.catalog().FindLoaded(id) == nullptr) ++examined;
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(id));
    if (part == nullptr || (unsure_.Contains(id) && !IsNews(*part, Of(id)))) {
      MarkFresh(id);
    } else {
      used += Announce(*part, part->extent(), stream_all, batch);
    }
  }
  if (pass_.empty()) Complete(stale_.empty() ? Revision{batch.revision()} : *pass_revision_, batch);
  return absl::OkStatus();
}

void Announcer::CompleteIfCurrent(v1::Batch& batch) {
  if (stale_.empty()) Complete(Revision{batch.revision()}, batch);
}

void Announcer::Complete(Revision revision, v1::Batch& batch) {
  for (const auto& [range, dropped] : child_.state().dropped) {
    if (dropped.revision <= complete_) continue;
    v1::Absence& absence = *batch.add_dropped();
    PutSpan(range, *absence.mutable_span());
    absence.set_reason(static_cast<v1::GapReason>(dropped.reason));
  }
  batch.set_complete_behind(batch.revision() - Raw(revision));
  complete_ = revision;
  has_completed_ = true;
  floor_.changes = floor_.definition = std::max(floor_.changes, revision);
  pass_revision_.reset();
  passed_ = {};

  const store::Catalog& catalog = child_.catalog();
  if (told_.size() <= 2 * catalog.loaded().size() + kSpareEntries) return;
  absl::erase_if(told_,
                 [&](const auto& entry) { return catalog.FindLoaded(entry.first) == nullptr; });
  told_.rehash(0);
}

}  // namespace gapless::replication
