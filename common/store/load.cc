#include "common/store/load.h"

#include <algorithm>
#include <limits>

#include "common/model/status.h"
#include "common/store/records.h"
#include "common/store/write_tally.h"

namespace gapless {
namespace {

class Loader {
 public:
  // Without `damage`, the first record that makes no sense is an error.
  Loader(KeyValue& disk, Journal& journal, Damage* damage)
      : cursor_(disk.NewCursor(Table::kState)), journal_(journal), damage_(damage) {}

  absl::StatusOr<Wreck> Run() && {
    using enum RecordKind;
    // Each kind needs those before it.
    for (const RecordKind kind : {kIdentity, kClock, kSource}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    if (damage_ != nullptr) {
      GAPLESS_RETURN_IF_ERROR(ReadNameplates());
      AddUnborn();
    }
    for (const RecordKind kind : {kProgress, kChartDefinition, kChartState, kLog}) {
      GAPLESS_RETURN_IF_ERROR(ReadAll(kind));
    }
    for (const auto& [name, source] : result_.sources) {
      if (HasHoleBefore(*source, kEndOfLog)) NoteBreak(*source, kEndOfLog);
      for (const auto& [id, chart] : source->catalog().charts()) {
        source->Restore(*chart);
        for (Dimension& dimension : chart->dimensions) {
          dimension.vacant.after = chart->extent.before;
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
    journal_.staging.Delete(Table::kState, hole.begin);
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
    if (key.kind == RecordKind::kIdentity) return DecodeIdentity(value, journal_);
    if (key.kind == RecordKind::kClock) return DecodeClock(value, journal_);
    if (key.kind == RecordKind::kSource) {
      GAPLESS_ASSIGN_OR_RETURN(SourceState state, DecodeSource(value));
      return AddSource(key.source, std::move(state));
    }

    const auto it = by_id_.find(key.source);
    if (it == by_id_.end()) return absl::DataLossError("a record belongs to no child");
    Source& source = *it->second;
    const auto chart_id = static_cast<ChartId>(key.number);
    switch (key.kind) {
      case RecordKind::kChartDefinition:
        return DecodeDefinition(value, chart_id, source.catalog());
      case RecordKind::kChartState: {
        Chart* chart = source.catalog().Find(chart_id);
        if (chart == nullptr) return absl::DataLossError("a chart has no definition");
        GAPLESS_ASSIGN_OR_RETURN(const TimeRange head, DecodeChartState(value, *chart, source));
        if (damage_ != nullptr) saved_heads_[chart] = head;
        return absl::OkStatus();
      }
      case RecordKind::kLog:
        return Replay(source, Revision{key.number}, value);
      default:
        GAPLESS_ASSIGN_OR_RETURN(const Progress progress, DecodeProgress(value));
        source.RestoreProgress(progress);
        return absl::OkStatus();
    }
  }

  absl::Status AddSource(SourceId id, SourceState state) {
    std::unique_ptr<Source>& source = result_.sources[state.name];
    if (source) return absl::DataLossError("two children have one name");
    source = std::make_unique<Source>(journal_, id, std::move(state));
    by_id_[id] = source.get();
    return absl::OkStatus();
  }

  absl::Status ReadNameplates() {
    for (std::string next = NameplateKey({});;) {
      GAPLESS_ASSIGN_OR_RETURN(const auto entry, journal_.staging.SeekBlock(next));
      if (!entry) return absl::OkStatus();
      next = std::string(entry->key) + '\0';
      const auto key = BlockKey::Decode(entry->key);
      const auto nameplate = DecodeNameplate(entry->value);
      if (!key || !nameplate.ok() || by_id_.contains(SourceId{Raw(key->chart)})) continue;
      SourceState state{.name = nameplate->name};
      if (nameplate->is_replica) state.upstream.emplace();
      AddSource(SourceId{Raw(key->chart)}, std::move(state)).IgnoreError();  // Its records go.
    }
  }

  // A child whose first commit was lost is known by its footprint alone.
  void AddUnborn() {
    for (const auto& [name, footprint] : damage_->footprints) {
      if (result_.sources.contains(name)) continue;
      const SourceId id{by_id_.empty() ? 0 : Raw(by_id_.rbegin()->first) + 1};
      AddSource(id, {.name = name, .next_chart_id = journal_.first_chart_id}).IgnoreError();
    }
  }

  // A child's first record resets the decoder.
  absl::Status Replay(Source& source, Revision revision, std::string_view value) {
    // A frame that is decoded without the one before it could give wrong samples.
    const bool follows_hole = HasHoleBefore(source, revision);
    if (follows_hole) decoder_ = {};
    GAPLESS_ASSIGN_OR_RETURN(const LogRecord record, DecodeLog(value, decoder_));
    if (follows_hole) NoteBreak(source, revision);

    WriteTally tally(source, revision, record.samples.size());
    TimeRange logged;
    Chart* chart = nullptr;
    for (const auto& [series, point] : record.samples) {
      logged = logged.Hull(TimeRange::Closed(point.time, point.time));
      if (chart == nullptr || chart->id != series.chart) {
        chart = source.catalog().Find(series.chart);
      }
      if (chart == nullptr || series.dimension >= chart->dimensions.size()) {
        GAPLESS_RETURN_IF_ERROR(SkipNameless(source, chart, point.time));
        continue;
      }
      if (revision > chart->sealed_revision) {
        source.head().Append(*chart, chart->dimensions[series.dimension], point);
        source.active_series().Note(chart->dimensions[series.dimension], point);
      }
      if (revision > chart->revision) tally.Note(*chart, point.time);
    }
    tally.Apply(source, record.streamed);
    source.NoteLogged(logged, revision);
    replayed_[source.id()] = revision;
    journal_.revision = std::max(journal_.revision, revision);
    return absl::OkStatus();
  }

  absl::Status SkipNameless(const Source& source, const Chart* chart, Time time) {
    if (damage_ == nullptr) {
      if (chart == nullptr) return absl::OkStatus();  // Evicted since.
      return absl::DataLossError("the log names a series that its chart lacks");
    }
    if (chart != nullptr || damage_->Touches(Table::kState)) {
      TimeRange& nameless = result_.casualties[source.id()].nameless;
      nameless = nameless.Hull(TimeRange::Closed(time, time));
    }
    return absl::OkStatus();
  }

  // Whether the log may lack something between the last record replayed and that of `next`.
  bool HasHoleBefore(const Source& source, Revision next) {
    if (damage_ == nullptr) return false;
    const KeyRange between{
        Table::kState,
        StateKey{RecordKind::kLog, source.id(), Raw(replayed_[source.id()]) + 1}.Encode(),
        StateKey{RecordKind::kLog, source.id(), Raw(next)}.Encode()};
    const bool lost_its_end =
        next == kEndOfLog && damage_->lost_last_commits && !source.state().upstream;
    return lost_its_end || (!between.empty() && damage_->Touches(between));
  }

  void NoteBreak(Source& source, Revision next) {
    Casualties& casualties = result_.casualties[source.id()];
    if (!casualties.log_whole_until) casualties.log_whole_until = replayed_[source.id()];
    for (const auto& [id, chart] : source.catalog().charts()) {
      if (Raw(chart->sealed_revision) + 1 >= Raw(next)) continue;
      Time until = std::max({chart->extent.after, chart->sealed.before, chart->head.before});
      // Backfill puts blocks after rows that are still in the log.
      const TimeRange saved = saved_heads_[chart];
      if (!saved.empty() && replayed_[source.id()] < chart->revision) {
        until = std::min(until, saved.after);
      }
      casualties.whole_until.try_emplace(id, until);
    }
  }

  std::unique_ptr<KeyValue::Cursor> cursor_;
  Journal& journal_;
  Damage* const damage_;
  Wreck result_;
  std::map<SourceId, Source*> by_id_;
  std::map<SourceId, Revision> replayed_;
  std::map<const Chart*, TimeRange> saved_heads_;
  FrameDecoder decoder_;
  bool rejected_last_ = false;
};

}  // namespace

absl::StatusOr<Sources> Load(KeyValue& disk, Journal& journal) {
  GAPLESS_ASSIGN_OR_RETURN(Wreck whole, Loader(disk, journal, nullptr).Run());
  return std::move(whole.sources);
}

absl::StatusOr<Wreck> LoadWreck(KeyValue& disk, Journal& journal, Damage& damage) {
  return Loader(disk, journal, &damage).Run();
}

}  // namespace gapless
