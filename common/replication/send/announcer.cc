#include "common/replication/send/announcer.h"

#include <algorithm>

namespace gapless::replication {
namespace {

void PutDefinition(const store::Part& part, v1::Definition& definition) {
  definition.set_labels(part.chart().labels.packed());
  definition.set_number(part.number());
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
      initial_{.changes = complete, .definition = announce_all ? Revision{0} : complete},
      complete_(complete) {
  Rescan();
}

Announcer::Told& Announcer::Of(PartId part) {
  return told_.try_emplace(part, initial_).first->second;
}

void Announcer::MarkStale(PartId part) {
  Told& told = Of(part);
  told.is_streaming = false;
  if (std::exchange(told.is_stale, true)) return;
  ++stale_count_;
  next_pass_.push_back(part);
}

void Announcer::MarkFresh(Told& told) {
  if (std::exchange(told.is_stale, false) && --stale_count_ == 0) {
    next_pass_.clear();
    pass_.clear();
  }
}

void Announcer::Rescan() {
  for (const auto& [id, part] : child_.catalog().parts()) {
    const auto it = told_.find(id);
    const Told& told = it == told_.end() ? initial_ : it->second;
    if (part->revision() > told.changes || part->definition_revision() > told.definition)
      MarkStale(id);
  }
}

size_t Announcer::Announce(const store::Part& part, TimeRange extent, bool streaming,
                           v1::Batch& batch) {
  Told& told = Of(part.id());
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
  MarkFresh(told);
  return announcement.ByteSizeLong();
}

bool Announcer::HasNews() const {
  return !has_completed_ || stale_count_ > 0 || child_.last_change() > complete_;
}

void Announcer::ContinuePass(size_t bytes, bool stream_all, v1::Batch& batch) {
  if (!pass_revision_) {
    pass_revision_ = Revision{batch.revision()};
    pass_ = std::exchange(next_pass_, {});
    std::ranges::sort(pass_, std::greater());
  }
  for (size_t used = 0; !pass_.empty() && used < bytes;) {
    const PartId id = pass_.back();
    pass_.pop_back();
    Told& told = Of(id);
    const store::Part* part = child_.catalog().Find(id);
    if (part == nullptr) {
      MarkFresh(told);
    } else if (told.is_stale) {
      used += Announce(*part, part->extent(), stream_all, batch);
    }
  }
  if (pass_.empty()) {
    Complete(stale_count_ == 0 ? Revision{batch.revision()} : *pass_revision_, batch);
  }
}

void Announcer::CompleteIfCurrent(v1::Batch& batch) {
  if (stale_count_ == 0) Complete(Revision{batch.revision()}, batch);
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
  pass_revision_.reset();

  // Parts come and go during a long session, so the entries of dropped parts are removed.
  if (told_.size() <= 2 * child_.catalog().parts().size()) return;
  absl::erase_if(told_, [&](const auto& entry) {
    return !entry.second.is_stale && child_.catalog().Find(entry.first) == nullptr;
  });
}

}  // namespace gapless::replication
