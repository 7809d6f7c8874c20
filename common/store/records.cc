#include "common/store/records.h"

#include "common/model/status.h"
#include "common/store/keys.h"
#include "common/store/source.h"
#include "gapless/store/v1/records.pb.h"

namespace gapless {
namespace {

namespace pb = store::v1;
using Spans = google::protobuf::RepeatedPtrField<pb::Span>;
using Runs = google::protobuf::RepeatedPtrField<pb::Run>;

absl::Status Malformed(std::string_view what) {
  return absl::DataLossError(absl::StrCat("a record of type ", ToAbsl(what), " is malformed"));
}

template <typename Message>
absl::StatusOr<Message> Parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Malformed(message.GetTypeName());
  }
  return message;
}

void Put(TimeRange range, pb::Span& span) {
  span.set_after(ToUnixMillis(range.after));
  span.set_length(range.length().count());
}

TimeRange RangeOf(const pb::Span& span) {
  return {FromUnixMillis(span.after()), FromUnixMillis(span.after() + span.length())};
}

// A reason from a later release still stands for a loss.
GapReason ReasonOf(uint32_t number) { return GapReasonFrom(number).value_or(GapReason::kDamaged); }

void Put(Revision revision, pb::Span& span) { span.set_revision(Raw(revision)); }
void Put(GapReason reason, pb::Span& span) { span.set_reason(Raw(reason)); }
void Put(Want want, pb::Span& span) {
  Put(want.revision, span);
  span.set_recheck(want.recheck);
}
void Put(Dropped dropped, pb::Span& span) {
  Put(dropped.revision, span);
  Put(dropped.reason, span);
}

void Get(const pb::Span& span, Revision& revision) { revision = Revision{span.revision()}; }
void Get(const pb::Span& span, GapReason& reason) { reason = ReasonOf(span.reason()); }
void Get(const pb::Span& span, Want& want) { want = {Revision{span.revision()}, span.recheck()}; }
void Get(const pb::Span& span, Dropped& dropped) {
  dropped = {ReasonOf(span.reason()), Revision{span.revision()}};
}

template <typename Value>
void PutMap(const IntervalMap<Value>& map, Spans& spans) {
  for (const auto& [range, value] : map) {
    pb::Span& span = *spans.Add();
    Put(range, span);
    Put(value, span);
  }
}

template <typename Value>
IntervalMap<Value> GetMap(const Spans& spans) {
  IntervalMap<Value> map;
  for (const pb::Span& span : spans) {
    Value value{};
    Get(span, value);
    map.Set(RangeOf(span), value);
  }
  return map;
}

void PutHistory(const History& history, Runs& runs) {
  for (const Run& run : history) {
    pb::Run& record = *runs.Add();
    record.set_id(Raw(run.id));
    record.set_start_revision(Raw(run.start));
    record.set_started(ToUnixMillis(run.started));
  }
}

History GetHistory(const Runs& runs) {
  History history;
  for (const pb::Run& run : runs) {
    history.push_back(
        {RunId{run.id()}, Revision{run.start_revision()}, FromUnixMillis(run.started())});
  }
  return history;
}

void PutUpstream(const Upstream& upstream, pb::Upstream& record) {
  if (upstream.store_id) record.set_store_id(Raw(*upstream.store_id));
  PutHistory(upstream.runs, *record.mutable_runs());
  for (const StoreId id : upstream.path) record.add_path(Raw(id));
  if (upstream.rejoin) {
    record.set_rejoin_revision(Raw(upstream.rejoin->shared));
    record.set_rejoin_reason(Raw(upstream.rejoin->reason));
  }
  for (const RunId id : upstream.clone_runs) record.add_clone_runs(Raw(id));
  for (const StoreId id : upstream.former_origins) record.add_former_origins(Raw(id));
  record.set_recalls(upstream.recalls);
  record.set_paused(upstream.paused);
  record.set_forgotten(upstream.forgotten);
  record.set_is_rerouted(upstream.is_rerouted);
  record.set_is_leftover(upstream.is_leftover);
  pb::Contact& contact = *record.mutable_contact();
  contact.set_peer(upstream.contact.peer);
  contact.set_address(upstream.contact.address);
  contact.set_time(ToUnixMillis(upstream.contact.time));
  contact.set_fault(upstream.contact.fault);
  contact.set_last_loss(ToUnixMillis(upstream.contact.last_loss));
}

Upstream GetUpstream(const pb::Upstream& record) {
  Upstream upstream{.runs = GetHistory(record.runs()),
                    .recalls = record.recalls(),
                    .paused = record.paused(),
                    .forgotten = record.forgotten(),
                    .is_rerouted = record.is_rerouted(),
                    .is_leftover = record.is_leftover()};
  if (record.has_store_id()) upstream.store_id = StoreId{record.store_id()};
  for (const uint64_t id : record.path()) upstream.path.push_back(StoreId{id});
  if (record.has_rejoin_revision()) {
    upstream.rejoin = {Revision{record.rejoin_revision()}, ReasonOf(record.rejoin_reason())};
  }
  for (const uint64_t id : record.clone_runs()) upstream.clone_runs.push_back(RunId{id});
  for (const uint64_t id : record.former_origins()) upstream.former_origins.push_back(StoreId{id});
  const pb::Contact& contact = record.contact();
  upstream.contact = {contact.peer(), contact.address(), FromUnixMillis(contact.time()),
                      contact.fault(), FromUnixMillis(contact.last_loss())};
  return upstream;
}

absl::StatusOr<Labels> GetLabels(const std::string& packed) {
  auto labels = Labels::FromPacked(packed);
  if (!labels.ok()) return Malformed("labels");
  return labels;
}

std::string EncodeFootprints(const Footprints& footprints) {
  pb::Footprints record;
  for (const auto& [name, footprint] : footprints) {
    pb::Footprint& child = (*record.mutable_children())[name];
    PutMap(footprint.writes, *child.mutable_writes());
    child.set_sealed_revision(Raw(footprint.sealed_revision));
    Put(footprint.extent, *child.mutable_extent());
  }
  return record.SerializeAsString();
}

}  // namespace

void StageIdentity(Journal& journal) {
  pb::Identity record;
  record.set_store_id(Raw(journal.store_id));
  record.set_name(journal.name);
  PutHistory(journal.runs, *record.mutable_runs());
  record.mutable_fleet_readers()->Add(journal.fleet_readers.begin(), journal.fleet_readers.end());
  journal.staging.Put(Table::kState, StateKey{.kind = RecordKind::kIdentity}.Encode(),
                      record.SerializeAsString());
}

absl::Status DecodeIdentity(std::string_view bytes, Journal& journal) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Identity>(bytes));
  journal.store_id = StoreId{record.store_id()};
  journal.name = record.name();
  journal.runs = GetHistory(record.runs());
  journal.fleet_readers = {record.fleet_readers().begin(), record.fleet_readers().end()};
  return absl::OkStatus();
}

void StageClock(Journal& journal) {
  journal.staging.SetFootnote(EncodeFootprints(journal.footprints));
  pb::Clock record;
  record.set_revision(Raw(journal.revision));
  record.set_retention_time(ToUnixMillis(journal.retention_time));
  record.set_first_chart_id(Raw(journal.first_chart_id));
  journal.staging.Put(Table::kState, StateKey{.kind = RecordKind::kClock}.Encode(),
                      record.SerializeAsString());
}

absl::Status DecodeClock(std::string_view bytes, Journal& journal) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Clock>(bytes));
  journal.revision = Revision{record.revision()};
  journal.retention_time = FromUnixMillis(record.retention_time());
  journal.first_chart_id = ChartId{record.first_chart_id()};
  return absl::OkStatus();
}

absl::StatusOr<Footprints> DecodeFootprints(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Footprints>(bytes));
  Footprints footprints;
  for (const auto& [name, child] : record.children()) {
    footprints[name] = {GetMap<Revision>(child.writes()), Revision{child.sealed_revision()},
                        RangeOf(child.extent())};
  }
  return footprints;
}

std::string EncodeSource(const SourceState& state) {
  pb::Source record;
  record.set_name(state.name);
  record.set_labels(state.labels.packed());
  record.set_next_chart_id(Raw(state.next_chart_id));
  record.set_evicted_until(ToUnixMillis(state.evicted_until));
  PutMap(state.dropped, *record.mutable_dropped());
  for (const auto& [name, reader] : state.readers) {
    pb::Reader& saved = (*record.mutable_readers())[name];
    saved.set_needs_after(ToUnixMillis(reader.needs_after));
    saved.set_complete_revision(Raw(reader.complete_revision));
    saved.set_completion(reader.completion);
    saved.set_is_presumed(reader.is_presumed);
    saved.set_evicted_after(ToUnixMillis(reader.evicted.after));
    saved.set_evicted_before(ToUnixMillis(reader.evicted.before));
  }
  if (state.upstream) PutUpstream(*state.upstream, *record.mutable_upstream());
  return record.SerializeAsString();
}

absl::StatusOr<SourceState> DecodeSource(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Source>(bytes));
  SourceState state{.name = record.name(),
                    .next_chart_id = ChartId{record.next_chart_id()},
                    .evicted_until = FromUnixMillis(record.evicted_until()),
                    .dropped = GetMap<Dropped>(record.dropped())};
  GAPLESS_ASSIGN_OR_RETURN(state.labels, GetLabels(record.labels()));
  for (const auto& [name, reader] : record.readers()) {
    state.readers[name] = {
        FromUnixMillis(reader.needs_after()),
        Revision{reader.complete_revision()},
        reader.completion(),
        reader.is_presumed(),
        {FromUnixMillis(reader.evicted_after()), FromUnixMillis(reader.evicted_before())}};
  }
  if (record.has_upstream()) state.upstream = GetUpstream(record.upstream());
  return state;
}

std::string EncodeProgress(const Progress& progress) {
  pb::Progress record;
  record.set_complete_revision(Raw(progress.complete_revision));
  record.set_seen_revision(Raw(progress.seen_revision));
  record.set_announced_until(ToUnixMillis(progress.announced_until));
  record.set_fetched_millis(progress.fetched_millis);
  if (!progress.withheld.empty()) Put(progress.withheld, *record.mutable_withheld());
  return record.SerializeAsString();
}

absl::StatusOr<Progress> DecodeProgress(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Progress>(bytes));
  return Progress{Revision{record.complete_revision()}, Revision{record.seen_revision()},
                  FromUnixMillis(record.announced_until()), record.fetched_millis(),
                  RangeOf(record.withheld())};
}

std::string EncodeDefinition(const Chart& chart) {
  pb::ChartDefinition record;
  record.set_labels(chart.family->labels.packed());
  record.set_part(chart.part);
  record.set_type(Raw(chart.family->metadata.type));
  record.set_help(chart.family->metadata.help);
  for (const Dimension& dimension : chart.dimensions)
    record.add_dimensions(dimension.labels.packed());
  record.set_revision(Raw(chart.definition_revision));
  return record.SerializeAsString();
}

absl::Status DecodeDefinition(std::string_view bytes, ChartId id, Catalog& catalog) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::ChartDefinition>(bytes));
  if (record.dimensions_size() > static_cast<int>(kMaxDimensions)) return Malformed("definition");
  GAPLESS_ASSIGN_OR_RETURN(const Labels labels, GetLabels(record.labels()));
  Chart& chart = catalog.Add(id, labels, record.part());
  chart.family->metadata = {static_cast<MetricType>(record.type()), record.help()};
  chart.definition_revision = Revision{record.revision()};
  for (const std::string& packed : record.dimensions()) {
    GAPLESS_ASSIGN_OR_RETURN(Labels dimension, GetLabels(packed));
    catalog.AddDimension(chart, std::move(dimension));
  }
  return absl::OkStatus();
}

std::string EncodeChartState(const Chart& chart) {
  pb::ChartState record;
  record.set_revision(Raw(chart.revision));
  record.set_sealed_revision(Raw(chart.sealed_revision));
  Put(chart.extent, *record.mutable_extent());
  Put(chart.sealed, *record.mutable_sealed());
  record.set_sealed_samples(chart.sealed_samples);
  record.set_ended_dimensions(ActiveSeries::EndedOf(chart));
  if (!chart.merged.empty()) Put(chart.merged, *record.mutable_merged());
  if (!chart.head.empty()) Put(chart.head, *record.mutable_unsealed());
  PutMap(chart.changed, *record.mutable_changed());
  PutMap(chart.ledger().absent(), *record.mutable_absent());
  PutMap(chart.ledger().wanted(), *record.mutable_pending());
  PutMap(chart.ledger().doubted(), *record.mutable_doubted());
  if (chart.binding) {
    pb::Binding& binding = *record.mutable_binding();
    binding.set_remote_id(Raw(chart.binding->remote_id));
    binding.set_remote_dimensions(chart.binding->remote_dimensions);
    for (const SeriesRef series : chart.binding->series) {
      binding.add_series(Raw(series.chart) * kMaxDimensions + series.dimension);
    }
  }
  if (chart.known_until) record.set_known_until(ToUnixMillis(*chart.known_until));
  record.set_known_revision(Raw(chart.known_revision));
  return record.SerializeAsString();
}

absl::StatusOr<TimeRange> DecodeChartState(std::string_view bytes, Chart& chart, Source& source) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::ChartState>(bytes));
  chart.revision = Revision{record.revision()};
  chart.sealed_revision = Revision{record.sealed_revision()};
  chart.extent = RangeOf(record.extent());
  chart.sealed = RangeOf(record.sealed());
  chart.sealed_samples = record.sealed_samples();
  chart.merged = RangeOf(record.merged());
  chart.changed = GetMap<Revision>(record.changed());
  chart.set_ledger(Ledger(GetMap<Want>(record.pending()), GetMap<GapReason>(record.absent()),
                          GetMap<GapReason>(record.doubted())));
  if (record.has_binding()) {
    Binding binding{ChartId{record.binding().remote_id()}, record.binding().remote_dimensions()};
    for (const uint64_t series : record.binding().series()) {
      binding.series.push_back({static_cast<ChartId>(series / kMaxDimensions),
                                static_cast<DimensionId>(series % kMaxDimensions)});
    }
    source.catalog().SetBinding(chart, std::move(binding));
  }
  source.active_series().Presume(chart, ~record.ended_dimensions(), chart.extent.before);
  if (record.has_known_until()) chart.known_until = FromUnixMillis(record.known_until());
  chart.known_revision = Revision{record.known_revision()};
  return RangeOf(record.unsealed());
}

std::string EncodeNameplate(const Nameplate& nameplate) {
  pb::Nameplate record;
  record.set_name(nameplate.name);
  record.set_is_replica(nameplate.is_replica);
  return record.SerializeAsString();
}

absl::StatusOr<Nameplate> DecodeNameplate(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Nameplate>(bytes));
  return Nameplate{record.name(), record.is_replica()};
}

std::string EncodeRetentionClock(const RetentionClock& clock) {
  pb::RetentionClock record;
  record.set_trusted(ToUnixMillis(clock.trusted));
  record.set_doubted_millis(clock.doubted.count());
  record.set_lead_millis(clock.lead.count());
  return record.SerializeAsString();
}

absl::StatusOr<RetentionClock> DecodeRetentionClock(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::RetentionClock>(bytes));
  return RetentionClock{FromUnixMillis(record.trusted()), Millis(record.doubted_millis()),
                        Millis(record.lead_millis())};
}

std::string EncodeDamage(const Damage& damage) {
  pb::Damage record;
  for (const KeyRange& range : damage.holes) {
    pb::Hole& hole = *record.add_holes();
    hole.set_table(Raw(range.table));
    hole.set_begin(range.begin);
    hole.set_end(range.end);
  }
  record.set_lost_last_commits(damage.lost_last_commits);
  record.set_last_write(ToUnixMillis(damage.last_write));
  return record.SerializeAsString();
}

absl::Status DecodeDamage(std::string_view bytes, Damage& damage) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Damage>(bytes));
  for (const pb::Hole& hole : record.holes()) {
    damage.holes.push_back({static_cast<Table>(hole.table()), hole.begin(), hole.end()});
  }
  damage.lost_last_commits |= record.lost_last_commits();
  damage.last_write = std::max(damage.last_write, FromUnixMillis(record.last_write()));
  return absl::OkStatus();
}

std::string EncodeRepairs(const Repairs& repairs) {
  pb::Repairs record;
  record.set_count(repairs.count);
  record.set_last(repairs.last);
  return record.SerializeAsString();
}

absl::StatusOr<Repairs> DecodeRepairs(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Repairs>(bytes));
  return Repairs{record.count(), record.last()};
}

std::string EncodeLog(std::span<const Sample> samples, bool streamed, FrameEncoder& encoder) {
  pb::LogRecord record;
  record.set_streamed(streamed);
  while (!samples.empty()) {
    const size_t count = std::min(samples.size(), kMaxFrameSamples);
    record.add_frames(encoder.Encode(samples.first(count)));
    samples = samples.subspan(count);
  }
  return record.SerializeAsString();
}

absl::StatusOr<LogRecord> DecodeLog(std::string_view bytes, FrameDecoder& decoder) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::LogRecord>(bytes));
  LogRecord log{.streamed = record.streamed()};
  for (const std::string& frame : record.frames()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto samples, decoder.Decode(frame));
    log.samples.insert(log.samples.end(), samples.begin(), samples.end());
  }
  return log;
}

}  // namespace gapless
