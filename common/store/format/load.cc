#include "common/store/format/load.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/samples/append_summary.h"

namespace gapless::store {

class Loader {
 public:
  // Without `damage`, the first record that makes no sense is an error.
  Loader(Contents& contents, tables::Damage* damage)
      : cursor_(contents.tables.NewCursor(tables::Table::kState)),
        contents_(contents),
        damage_(damage) {}

  absl::StatusOr<std::map<ChildId, LoadLosses>> Run(const std::string& own_child) && {
    using enum RecordKind;
    // Each kind needs those before it.
    for (const RecordKind kind : {kIdentity, kCounters, kChild}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    if (damage_ != nullptr) {
      GAPLESS_RETURN_IF_ERROR(ReadNameBackups());
      AddOwnChild(own_child);
    }
    for (const RecordKind kind : {kProgress, kPartDefinition, kPartState, kLog}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    for (auto& [name, child] : contents_.children) {
      if (HasHoleBefore(child, kEndOfLog)) NoteBreak(child, kEndOfLog);
      for (const auto& [id, part] : child.catalog().parts()) {
        Head::NoteOccupied(*part, {kAllTime.after, part->extent().before});
      }
    }
    return std::move(losses_);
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
    tables::KeyRange hole = tables::KeyRange::Only(tables::Table::kState, key);
    contents_.commit.buffer.Delete(tables::Table::kState, hole.begin);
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
    if (key.kind == RecordKind::kIdentity) return DecodeIdentity(value, contents_.state);
    if (key.kind == RecordKind::kCounters) return DecodeCounters(value, contents_.state);
    if (key.kind == RecordKind::kChild) {
      GAPLESS_ASSIGN_OR_RETURN(const ChildState state, DecodeChild(value));
      return AddChild(key.child, state);
    }

    const auto it = by_id_.find(key.child);
    if (it == by_id_.end()) return absl::DataLossError("a record belongs to no child");
    ChildStore& child = *it->second;
    const auto part_id = static_cast<PartId>(key.number);
    switch (key.kind) {
      case RecordKind::kPartDefinition:
        return Define(child, part_id, value);
      case RecordKind::kPartState: {
        Part* part = child.catalog().Find(part_id);
        if (part == nullptr) return absl::DataLossError("a part has no definition");
        GAPLESS_ASSIGN_OR_RETURN(SavedPartState saved, DecodePartState(value));
        if (damage_ != nullptr) saved_heads_[part] = saved.head;
        child.LoadPart(*part, std::move(saved));
        return absl::OkStatus();
      }
      case RecordKind::kLog:
        return Replay(child, Revision{key.number}, value);
      default:
        GAPLESS_ASSIGN_OR_RETURN(const Progress progress, DecodeProgress(value));
        child.LoadProgress(progress);
        return absl::OkStatus();
    }
  }

  absl::Status AddChild(ChildId id, const ChildState& state) {
    if (contents_.children.contains(state.name)) {
      return absl::DataLossError("two children have one name");
    }
    by_id_[id] = &contents_.AddChild(id, state);
    return absl::OkStatus();
  }

  static absl::Status Define(ChildStore& child, PartId id, std::string_view value) {
    GAPLESS_ASSIGN_OR_RETURN(SavedDefinition saved, DecodeDefinition(value));
    Part& part = child.catalog_.Add(id, saved.labels, saved.number);
    Catalog::Describe(part, saved.metadata);
    for (Labels& labels : saved.dimensions) child.catalog_.AddDimension(part, std::move(labels));
    child.changes_.LoadDefinition(part, saved.revision);
    return absl::OkStatus();
  }

  absl::Status ReadNameBackups() {
    for (std::string next = NameBackupKey({});;) {
      GAPLESS_ASSIGN_OR_RETURN(const auto entry, contents_.commit.buffer.SeekBlock(next));
      if (!entry) return absl::OkStatus();
      next = std::string(entry->key) + '\0';
      const auto key = BlockKey::Decode(entry->key);
      const auto name_backup = DecodeNameBackup(entry->value);
      if (!key || !name_backup.ok() || by_id_.contains(ChildId{Raw(key->part)})) continue;
      ChildState state{.name = name_backup->name};
      if (name_backup->is_replica) state.upstream.emplace();
      AddChild(ChildId{Raw(key->part)}, state).IgnoreError();  // Its records go.
    }
  }

  // If even its first commit is lost, the child must still exist to have its loss recorded.
  void AddOwnChild(const std::string& name) {
    const bool may_be_lost = damage_->lost_last_commits || damage_->Touches(tables::Table::kState);
    if (name.empty() || !may_be_lost || contents_.children.contains(name)) return;
    AddChild(UnusedChildId(contents_.children),
             {.name = name, .next_part_id = contents_.state.first_part_id})
        .IgnoreError();
  }

  // A child's first record resets the decoder.
  absl::Status Replay(ChildStore& child, Revision revision, std::string_view value) {
    // A frame that is decoded without the one before it could give wrong samples.
    const bool follows_hole = HasHoleBefore(child, revision);
    if (follows_hole) decoder_ = {};
    GAPLESS_ASSIGN_OR_RETURN(const LogRecord record, DecodeLog(value, decoder_));
    if (follows_hole) NoteBreak(child, revision);

    AppendSummary summary(child.catalog(), revision, record.samples.size());
    Part* part = nullptr;
    for (const auto& [series, point] : record.samples) {
      if (part == nullptr || part->id() != series.part) {
        part = child.catalog().Find(series.part);
      }
      if (part == nullptr || series.dimension >= part->dimensions().size()) {
        GAPLESS_RETURN_IF_ERROR(SkipNameless(child, part, point.time));
        continue;
      }
      if (revision > part->sealed_revision()) {
        child.head_.Append(*part, series.dimension, point);
        child.active_series_.Note(*part, series.dimension, point);
      }
      if (revision > part->revision()) summary.Note(*part, point.time);
    }
    child.Apply(summary, record.streamed);
    ++child.log_.records;
    replayed_[child.id()] = revision;
    contents_.state.revision = std::max(contents_.state.revision, revision);
    return absl::OkStatus();
  }

  absl::Status SkipNameless(const ChildStore& child, const Part* part, Time time) {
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
  bool HasHoleBefore(const ChildStore& child, Revision next) {
    if (damage_ == nullptr) return false;
    const tables::KeyRange between{
        tables::Table::kState,
        StateKey{RecordKind::kLog, child.id(), Raw(replayed_[child.id()]) + 1}.Encode(),
        StateKey{RecordKind::kLog, child.id(), Raw(next)}.Encode()};
    const bool lost_its_end =
        next == kEndOfLog && damage_->lost_last_commits && !child.state().upstream;
    return lost_its_end || (!between.empty() && damage_->Touches(between));
  }

  void NoteBreak(ChildStore& child, Revision next) {
    LoadLosses& losses = losses_[child.id()];
    losses.lacks_log = true;
    for (const auto& [id, part] : child.catalog().parts()) {
      if (Raw(part->sealed_revision()) + 1 >= Raw(next)) continue;
      Time until = std::max({part->extent().after, part->sealed().before, part->head().before});
      // Backfill puts blocks after rows that are still in the log.
      const TimeRange saved = saved_heads_[part];
      if (!saved.empty() && replayed_[child.id()] < part->revision()) {
        until = std::min(until, saved.after);
      }
      losses.whole_until.try_emplace(id, until);
    }
  }

  std::unique_ptr<tables::Tables::Cursor> cursor_;
  Contents& contents_;
  tables::Damage* const damage_;
  std::map<ChildId, LoadLosses> losses_;
  std::map<ChildId, ChildStore*> by_id_;
  std::map<ChildId, Revision> replayed_;
  std::map<const Part*, TimeRange> saved_heads_;
  codec::FrameDecoder decoder_;
  bool rejected_last_ = false;
};

absl::Status LoadContents(Contents& contents) { return Loader(contents, nullptr).Run("").status(); }

absl::StatusOr<std::map<ChildId, LoadLosses>> LoadPartially(Contents& contents,
                                                            tables::Damage& damage,
                                                            const std::string& own_child) {
  return Loader(contents, &damage).Run(own_child);
}

}  // namespace gapless::store
