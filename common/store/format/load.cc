#include "common/store/format/load.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "common/base/status.h"
#include "common/store/format/log_record.h"
#include "common/store/format/part_records.h"
#include "common/store/format/records.h"
#include "common/store/samples/append_summary.h"

namespace gapless::store {
namespace {

constexpr Revision kEndOfLog{std::numeric_limits<uint64_t>::max()};

// A copy counts its active series for --max-series, and knows them only by the parts in memory.
absl::Status LoadActiveParts(const ChildStore& child) {
  const Time after = child.Now() - ActiveSeries::kWindow;
  const auto is_active = [&](const Summary& parts) {
    return parts.active_until > std::max(after, Time());
  };
  for (const PartId id : child.catalog().Select(is_active)) {
    GAPLESS_RETURN_IF_ERROR(child.catalog().Find(id).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadContents(Contents& contents) {
  Loader loader(contents, nullptr);
  GAPLESS_RETURN_IF_ERROR(loader.ReadChildren(""));
  GAPLESS_RETURN_IF_ERROR(loader.ReadCatalogs());
  GAPLESS_RETURN_IF_ERROR(loader.ReplayLogs());
  for (const auto& [name, child] : contents.children) {
    if (child.state().upstream) GAPLESS_RETURN_IF_ERROR(LoadActiveParts(child));
    contents.Measure(child);
    contents.cache.Trim();
  }
  contents.cache.BeginReview(contents.state.revision);
  return absl::OkStatus();
}

absl::Status Loader::ReadAll(RecordKind kind, ReadRecord read) {
  // A cursor of its own, since a record may have parts loaded through the buffer.
  const auto cursor = contents_.tables.NewCursor(tables::Table::kState);
  const tables::KeyRange keys = StateKey::All(kind);
  for (cursor->SeekFirst(keys.begin, keys.end); cursor->Valid(); cursor->Next()) {
    const auto key = StateKey::Decode(cursor->key());
    const absl::Status status =
        key ? read(*key, cursor->value()) : absl::DataLossError("a record has a malformed key");
    if (status.ok()) {
      rejected_last_ = false;
    } else if (damage_ == nullptr || !failed_load_.ok()) {
      return status;
    } else {
      Reject(cursor->key());
    }
  }
  return cursor->status();
}

void Loader::Reject(std::string_view key) {
  tables::KeyRange hole = tables::KeyRange::Only(tables::Table::kState, key);
  contents_.commit.buffer.Delete(tables::Table::kState, hole.begin);
  // A broken log can cost thousands of records in a row.
  const bool is_log = key.starts_with(Raw(RecordKind::kLog));
  if (is_log && rejected_last_ && damage_->holes.back().begin.starts_with(key.front())) {
    damage_->holes.back().end = std::move(hole.end);
  } else {
    damage_->holes.push_back(std::move(hole));
  }
  rejected_last_ = true;
}

ChildStore* Loader::FindChild(ChildId id) const {
  const auto it = by_id_.find(id);
  return it == by_id_.end() ? nullptr : it->second;
}

absl::StatusOr<ChildStore*> Loader::ChildOf(const StateKey& key) const {
  if (ChildStore* child = FindChild(key.child)) return child;
  return absl::DataLossError("a record belongs to no child");
}

absl::Status Loader::ReadChildren(const std::string& own_child) {
  StoreState& state = contents_.state;
  GAPLESS_RETURN_IF_ERROR(ReadAll(RecordKind::kIdentity, [&](const auto& /*key*/, auto value) {
    return DecodeIdentity(value, state);
  }));
  GAPLESS_RETURN_IF_ERROR(ReadAll(RecordKind::kCounters, [&](const auto& /*key*/, auto value) {
    return DecodeCounters(value, state);
  }));
  GAPLESS_RETURN_IF_ERROR(ReadAll(RecordKind::kChild, [&](const auto& key, auto value) {
    const absl::StatusOr<ChildState> child = DecodeChild(value);
    return child.ok() ? AddChild(key.child, *child) : child.status();
  }));
  if (damage_ != nullptr) {
    GAPLESS_RETURN_IF_ERROR(ReadNameBackups());
    AddOwnChild(own_child);
  }
  return ReadAll(RecordKind::kProgress, [&](const auto& key, auto value) -> absl::Status {
    GAPLESS_ASSIGN_OR_RETURN(ChildStore * child, ChildOf(key));
    GAPLESS_ASSIGN_OR_RETURN(const Progress progress, DecodeProgress(value));
    child->LoadProgress(progress);
    return absl::OkStatus();
  });
}

absl::Status Loader::AddChild(ChildId id, const ChildState& state) {
  if (contents_.children.contains(state.name)) {
    return absl::DataLossError("two children have one name");
  }
  by_id_[id] = &contents_.AddChild(id, state);
  return absl::OkStatus();
}

absl::Status Loader::ReadNameBackups() {
  const auto add = [&](std::string_view encoded_key, std::string_view value) {
    const auto key = BlockKey::Decode(encoded_key);
    const auto name_backup = DecodeNameBackup(value);
    if (!key || !name_backup.ok() || by_id_.contains(ChildId{Raw(key->part)})) return true;
    ChildState state{.name = name_backup->name};
    if (name_backup->is_replica) state.upstream.emplace();
    AddChild(ChildId{Raw(key->part)}, state).IgnoreError();  // Its records go.
    return true;
  };
  return contents_.commit.buffer.Scan(BlockKey::All(kNameBackups), add);
}

// If even its first commit is lost, the child must still exist to have its loss recorded.
void Loader::AddOwnChild(const std::string& name) {
  const bool may_be_lost = damage_->lost_last_commits || damage_->Touches(tables::Table::kState);
  if (name.empty() || !may_be_lost || contents_.children.contains(name)) return;
  AddChild(contents_.UnusedChildId(), {.name = name, .next_part_id = contents_.state.first_part_id})
      .IgnoreError();
}

absl::Status Loader::ReadCatalogs() {
  for (auto& [name, child] : contents_.children) {
    GAPLESS_RETURN_IF_ERROR(child.catalog_.Open());
    const Summary all = child.catalog().Summarize();
    child.changes_.LoadExtent(all.extent);
    child.changes_.LoadRevision(all.last_change);
  }
  return absl::OkStatus();
}

absl::Status Loader::ReplayLogs() {
  GAPLESS_RETURN_IF_ERROR(
      ReadAll(RecordKind::kLog, [&](const auto& key, auto value) -> absl::Status {
        GAPLESS_ASSIGN_OR_RETURN(ChildStore * child, ChildOf(key));
        contents_.cache.Trim();
        return Replay(*child, Revision{key.number}, value);
      }));
  for (const auto& [name, child] : contents_.children) {
    if (HasHoleBefore(child, kEndOfLog)) {
      losses_[child.id()].breaks.push_back({replayed_[child.id()], kEndOfLog});
    }
  }
  saved_until_ = {};
  has_replayed_ = true;
  return absl::OkStatus();
}

// A child's first record resets the decoder.
absl::Status Loader::Replay(ChildStore& child, Revision revision, std::string_view value) {
  // A frame that is decoded without the one before it could give wrong samples.
  const bool follows_hole = HasHoleBefore(child, revision);
  if (follows_hole) decoder_ = {};
  GAPLESS_ASSIGN_OR_RETURN(const LogRecord record, DecodeLog(value, decoder_));
  if (follows_hole) losses_[child.id()].breaks.push_back({replayed_[child.id()], revision});

  AppendSummary summary(child.catalog(), revision, record.rows.samples.size());
  if (child.log_.records == 0) saved_until_ = {};
  Part* part = nullptr;
  for (const auto& [series, point] : record.rows.samples) {
    if (part == nullptr || part->id() != series.part) {
      // Otherwise a part that is sealed would be loaded and unloaded for each of its rows.
      const auto saved = saved_until_.find(series.part);
      if (saved != saved_until_.end() && revision <= saved->second) continue;
      const absl::StatusOr<Part*> found = child.catalog().Find(series.part);
      GAPLESS_RETURN_IF_ERROR(failed_load_ = found.status());
      part = *found;
      if (part != nullptr && damage_ != nullptr) {
        GAPLESS_RETURN_IF_ERROR(failed_load_ = WholeUntil(child, *part).status());
      } else if (part != nullptr && revision <= part->sealed_revision()) {
        saved_until_[series.part] = std::min(part->sealed_revision(), part->revision());
      }
    }
    if (part == nullptr || series.dimension >= part->dimensions().size()) {
      GAPLESS_RETURN_IF_ERROR(SkipNameless(child, part, point.time));
      continue;
    }
    if (revision > part->sealed_revision()) {
      child.head_.Append(*part, series.dimension, point, record.rows.payloads);
      child.active_series_.Note(*part, series.dimension, point);
    }
    if (revision > part->revision()) summary.Note(*part, point.time);
  }
  child.Apply(summary, record.streamed);
  for (const AppendSummary::Entry& entry : summary.entries()) {
    Head::NoteOccupied(*entry.part, {kAllTime.after, entry.part->extent().before});
  }
  ++child.log_.records;
  replayed_[child.id()] = revision;
  contents_.state.revision = std::max(contents_.state.revision, revision);
  return absl::OkStatus();
}

absl::Status Loader::SkipNameless(const ChildStore& child, const Part* part, Time time) {
  if (damage_ == nullptr) {
    if (part == nullptr) return absl::OkStatus();  // Evicted since.
    return absl::DataLossError("the log names a series that its part lacks");
  }
  if (part != nullptr || damage_->Touches(tables::Table::kState)) {
    TimeRange& nameless = losses_[child.id()].nameless;
    nameless = nameless.Hull(TimeRange::Closed(time, time));
  }
  return absl::OkStatus();
}

// Whether the log may lack something between the last record replayed and that of `next`.
bool Loader::HasHoleBefore(const ChildStore& child, Revision next) {
  if (damage_ == nullptr) return false;
  const tables::KeyRange between{
      tables::Table::kState,
      StateKey{RecordKind::kLog, child.id(), Raw(replayed_[child.id()]) + 1}.Encode(),
      StateKey{RecordKind::kLog, child.id(), Raw(next)}.Encode()};
  const bool lost_its_end =
      next == kEndOfLog && damage_->lost_last_commits && !child.state().upstream;
  return lost_its_end || (!between.empty() && damage_->Touches(between));
}

// The replay asks before it gives the part rows, so the part is as it was at each new break.
absl::StatusOr<std::optional<Time>> Loader::WholeUntil(const ChildStore& child, const Part& part) {
  LogLosses& losses = losses_[child.id()];
  if (losses.breaks.empty()) return std::nullopt;
  const auto known = losses.checks.find(part.id());
  LogLosses::Check check = known == losses.checks.end() ? LogLosses::Check() : known->second;
  for (; check.breaks < losses.breaks.size() && !check.whole_until; ++check.breaks) {
    const auto [last, next] = losses.breaks[check.breaks];
    if (Raw(part.sealed_revision()) + 1 >= Raw(next)) continue;
    check.whole_until = std::max({part.extent().after, part.sealed().before, part.head().before});
    // Backfill puts blocks after rows that are still in the log.
    GAPLESS_ASSIGN_OR_RETURN(const SavedPartState saved, child.ReadState(part.id()));
    if (!saved.head.empty() && last < part.revision()) {
      check.whole_until = std::min(*check.whole_until, saved.head.after);
    }
  }
  if (!has_replayed_) losses.checks[part.id()] = check;
  return check.whole_until;
}

}  // namespace gapless::store
