#include "common/store/format/load.h"

#include <algorithm>
#include <limits>

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/samples/append_summary.h"

namespace gapless {
namespace {

class Loader {
 public:
  // Without `damage`, the first record that makes no sense is an error.
  Loader(Tables& disk, StoreState& store_state, Damage* damage)
      : cursor_(disk.NewCursor(Table::kState)), store_state_(store_state), damage_(damage) {}

  absl::StatusOr<PartialLoad> Run() && {
    using enum RecordKind;
    // Each kind needs those before it.
    for (const RecordKind kind : {kIdentity, kCounters, kChild}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    if (damage_ != nullptr) {
      GAPLESS_RETURN_IF_ERROR(ReadNameBackups());
      AddUnborn();
    }
    for (const RecordKind kind : {kProgress, kPartDefinition, kPartState, kLog}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    for (const auto& [name, child] : result_.children) {
      if (HasHoleBefore(*child, kEndOfLog)) NoteBreak(*child, kEndOfLog);
      for (const auto& [id, part] : child->catalog().parts()) {
        child->Restore(*part);
        for (Dimension& dimension : part->dimensions) {
          dimension.vacant.after = part->extent.before;
        }
      }
    }
    return std::move(result_);
  }

 private:
  static constexpr Revision kEndOfLog{std::numeric_limits<uint64_t>::max()};

  absl::Status ReadAll(RecordKind kind) {
    for (cursor_->Seek(StateKey{.kind = kind}.Encode());
         cursor_->Valid() && cursor_->key().starts_with(Raw(kind)); cursor_->Next()) {
      const auto key = StateKey::Decode(cursor_->key());
      const absl::Status status =
          key ? Read(*key, cursor_->value()) : absl::DataLossError("a record has a malformed key");
      if (status.ok()) continue;
      if (damage_ == nullptr) return status;
      Reject(cursor_->key());
    }
    return cursor_->status();
  }

  void Reject(std::string_view key) {
    KeyRange hole = KeyRange::Only(Table::kState, key);
    store_state_.buffer.Delete(Table::kState, hole.begin);
    // A broken log can cost thousands of records in a row.
    if (rejected_last_ && damage_->holes.back().begin.starts_with(key.front())) {
      damage_->holes.back().end = std::move(hole.end);
    } else {
      damage_->holes.push_back(std::move(hole));
    }
    rejected_last_ = true;
  }

  absl::Status Read(const StateKey& key, std::string_view value) {
    GAPLESS_RETURN_IF_ERROR(Decode(key, value));
    rejected_last_ = false;
    return absl::OkStatus();
  }

  absl::Status Decode(const StateKey& key, std::string_view value) {
    if (key.kind == RecordKind::kIdentity) return DecodeIdentity(value, store_state_);
    if (key.kind == RecordKind::kCounters) return DecodeCounters(value, store_state_);
    if (key.kind == RecordKind::kChild) {
      GAPLESS_ASSIGN_OR_RETURN(ChildState state, DecodeChild(value));
      return AddChild(key.child, std::move(state));
    }

    const auto it = by_id_.find(key.child);
    if (it == by_id_.end()) return absl::DataLossError("a record belongs to no child");
    ChildStore& child = *it->second;
    const auto part_id = static_cast<PartId>(key.number);
    switch (key.kind) {
      case RecordKind::kPartDefinition:
        return DecodeDefinition(value, part_id, child.catalog());
      case RecordKind::kPartState: {
        Part* part = child.catalog().Find(part_id);
        if (part == nullptr) return absl::DataLossError("a chart has no definition");
        GAPLESS_ASSIGN_OR_RETURN(const TimeRange head, DecodePartState(value, *part, child));
        if (damage_ != nullptr) saved_heads_[part] = head;
        return absl::OkStatus();
      }
      case RecordKind::kLog:
        return Replay(child, Revision{key.number}, value);
      default:
        GAPLESS_ASSIGN_OR_RETURN(const Progress progress, DecodeProgress(value));
        child.RestoreProgress(progress);
        return absl::OkStatus();
    }
  }

  absl::Status AddChild(ChildId id, ChildState state) {
    std::unique_ptr<ChildStore>& child = result_.children[state.name];
    if (child) return absl::DataLossError("two children have one name");
    child = std::make_unique<ChildStore>(store_state_, id, std::move(state));
    by_id_[id] = child.get();
    return absl::OkStatus();
  }

  absl::Status ReadNameBackups() {
    for (std::string next = NameBackupKey({});;) {
      GAPLESS_ASSIGN_OR_RETURN(const auto entry, store_state_.buffer.SeekBlock(next));
      if (!entry) return absl::OkStatus();
      next = std::string(entry->key) + '\0';
      const auto key = BlockKey::Decode(entry->key);
      const auto name_backup = DecodeNameBackup(entry->value);
      if (!key || !name_backup.ok() || by_id_.contains(ChildId{Raw(key->part)})) continue;
      ChildState state{.name = name_backup->name};
      if (name_backup->is_replica) state.upstream.emplace();
      AddChild(ChildId{Raw(key->part)}, std::move(state)).IgnoreError();  // Its records go.
    }
  }

  // A child whose first commit was lost is known by its footprint alone.
  void AddUnborn() {
    for (const auto& [name, footprint] : damage_->footprints) {
      if (result_.children.contains(name)) continue;
      const ChildId id{by_id_.empty() ? 0 : Raw(by_id_.rbegin()->first) + 1};
      AddChild(id, {.name = name, .next_part_id = store_state_.first_part_id}).IgnoreError();
    }
  }

  // A child's first record resets the decoder.
  absl::Status Replay(ChildStore& child, Revision revision, std::string_view value) {
    // A frame that is decoded without the one before it could give wrong samples.
    const bool follows_hole = HasHoleBefore(child, revision);
    if (follows_hole) decoder_ = {};
    GAPLESS_ASSIGN_OR_RETURN(const LogRecord record, DecodeLog(value, decoder_));
    if (follows_hole) NoteBreak(child, revision);

    AppendSummary summary(child, revision, record.samples.size());
    TimeRange logged;
    Part* part = nullptr;
    for (const auto& [series, point] : record.samples) {
      logged = logged.Hull(TimeRange::Closed(point.time, point.time));
      if (part == nullptr || part->id != series.part) {
        part = child.catalog().Find(series.part);
      }
      if (part == nullptr || series.dimension >= part->dimensions.size()) {
        GAPLESS_RETURN_IF_ERROR(SkipNameless(child, part, point.time));
        continue;
      }
      if (revision > part->sealed_revision) {
        child.head().Append(*part, part->dimensions[series.dimension], point);
        child.active_series().Note(part->dimensions[series.dimension], point);
      }
      if (revision > part->revision) summary.Note(*part, point.time);
    }
    summary.Apply(child, record.streamed);
    child.NoteLogged(logged, revision);
    replayed_[child.id()] = revision;
    store_state_.revision = std::max(store_state_.revision, revision);
    return absl::OkStatus();
  }

  absl::Status SkipNameless(const ChildStore& child, const Part* part, Time time) {
    if (damage_ == nullptr) {
      if (part == nullptr) return absl::OkStatus();  // Evicted since.
      return absl::DataLossError("the log names a series that its chart lacks");
    }
    if (part != nullptr || damage_->Touches(Table::kState)) {
      TimeRange& nameless = result_.losses[child.id()].nameless;
      nameless = nameless.Hull(TimeRange::Closed(time, time));
    }
    return absl::OkStatus();
  }

  // Whether the log may lack something between the last record replayed and that of `next`.
  bool HasHoleBefore(const ChildStore& child, Revision next) {
    if (damage_ == nullptr) return false;
    const KeyRange between{
        Table::kState,
        StateKey{RecordKind::kLog, child.id(), Raw(replayed_[child.id()]) + 1}.Encode(),
        StateKey{RecordKind::kLog, child.id(), Raw(next)}.Encode()};
    const bool lost_its_end =
        next == kEndOfLog && damage_->lost_last_commits && !child.state().upstream;
    return lost_its_end || (!between.empty() && damage_->Touches(between));
  }

  void NoteBreak(ChildStore& child, Revision next) {
    LoadLosses& losses = result_.losses[child.id()];
    if (!losses.log_whole_until) losses.log_whole_until = replayed_[child.id()];
    for (const auto& [id, part] : child.catalog().parts()) {
      if (Raw(part->sealed_revision) + 1 >= Raw(next)) continue;
      Time until = std::max({part->extent.after, part->sealed.before, part->head.before});
      // Backfill puts blocks after rows that are still in the log.
      const TimeRange saved = saved_heads_[part];
      if (!saved.empty() && replayed_[child.id()] < part->revision) {
        until = std::min(until, saved.after);
      }
      losses.whole_until.try_emplace(id, until);
    }
  }

  std::unique_ptr<Tables::Cursor> cursor_;
  StoreState& store_state_;
  Damage* const damage_;
  PartialLoad result_;
  std::map<ChildId, ChildStore*> by_id_;
  std::map<ChildId, Revision> replayed_;
  std::map<const Part*, TimeRange> saved_heads_;
  FrameDecoder decoder_;
  bool rejected_last_ = false;
};

}  // namespace

absl::StatusOr<ChildStores> Load(Tables& disk, StoreState& store_state) {
  GAPLESS_ASSIGN_OR_RETURN(PartialLoad whole, Loader(disk, store_state, nullptr).Run());
  return std::move(whole.children);
}

absl::StatusOr<PartialLoad> LoadPartially(Tables& disk, StoreState& store_state, Damage& damage) {
  return Loader(disk, store_state, &damage).Run();
}

}  // namespace gapless
