#include "common/store/format/records.h"

#include "common/base/status.h"
#include "common/store/format/keys.h"
#include "common/store/format/proto_fields.h"
#include "common/store/format/shared_records.h"
#include "common/store/format/span_maps.h"

namespace gapless::store {
namespace {

using Runs = google::protobuf::RepeatedPtrField<pb::Run>;

void PutHistory(const History& history, Runs& runs) {
  for (const Run& run : history) {
    pb::Run& record = *runs.Add();
    record.set_id(Raw(run.id));
    record.set_start_revision(Raw(run.start));
    record.set_started(ToUnixMillis(run.started));
    record.set_down_since(ToUnixMillis(run.down_since));
  }
}

History GetHistory(const Runs& runs) {
  History history;
  for (const pb::Run& run : runs) {
    history.push_back({RunId{run.id()}, Revision{run.start_revision()},
                       FromUnixMillis(run.started()), FromUnixMillis(run.down_since())});
  }
  return history;
}

void PutUpstream(const Upstream& upstream, pb::Upstream& record) {
  if (upstream.store_id) record.set_store_id(Raw(*upstream.store_id));
  PutHistory(upstream.runs, *record.mutable_runs());
  for (const StoreId id : upstream.path) record.add_path(Raw(id));
  if (upstream.rewind) {
    record.set_rewind_revision(Raw(upstream.rewind->shared));
    record.set_rewind_reason(Raw(upstream.rewind->reason));
  }
  for (const RunId id : upstream.clone_runs) record.add_clone_runs(Raw(id));
  for (const StoreId id : upstream.former_origins) record.add_former_origins(Raw(id));
  record.set_recalls(upstream.is_recalled ? 1 : 0);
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
  contact.set_expected_by(ToUnixMillis(upstream.contact.expected_by));
}

Upstream GetUpstream(const pb::Upstream& record) {
  Upstream upstream{.runs = GetHistory(record.runs()),
                    .is_recalled = record.recalls() > 0,
                    .paused = record.paused(),
                    .forgotten = record.forgotten(),
                    .is_rerouted = record.is_rerouted(),
                    .is_leftover = record.is_leftover()};
  if (record.has_store_id()) upstream.store_id = StoreId{record.store_id()};
  for (const uint64_t id : record.path()) upstream.path.push_back(StoreId{id});
  if (record.has_rewind_revision()) {
    upstream.rewind = {Revision{record.rewind_revision()}, ReasonOf(record.rewind_reason())};
  }
  for (const uint64_t id : record.clone_runs()) upstream.clone_runs.push_back(RunId{id});
  for (const uint64_t id : record.former_origins()) upstream.former_origins.push_back(StoreId{id});
  const pb::Contact& contact = record.contact();
  upstream.contact = {contact.peer(),
                      contact.address(),
                      FromUnixMillis(contact.time()),
                      contact.fault(),
                      FromUnixMillis(contact.last_loss()),
                      FromUnixMillis(contact.expected_by())};
  return upstream;
}

}  // namespace

void StageIdentity(const StoreState& store_state, tables::WriteBuffer& buffer) {
  pb::Identity record;
  record.set_store_id(Raw(store_state.store_id));
  record.set_name(store_state.name);
  record.set_has_derived_records(true);
  record.set_inventoried_share(store_state.inventoried_share);
  PutHistory(store_state.runs, *record.mutable_runs());
  record.mutable_fleet_subscribers()->Add(store_state.fleet_subscribers.begin(),
                                          store_state.fleet_subscribers.end());
  buffer.Put(tables::Table::kState, StateKey{.kind = RecordKind::kIdentity}.Encode(),
             record.SerializeAsString());
}

absl::Status DecodeIdentity(std::string_view bytes, StoreState& store_state) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Identity>(bytes));
  store_state.store_id = StoreId{record.store_id()};
  store_state.name = record.name();
  store_state.runs = GetHistory(record.runs());
  store_state.inventoried_share = record.inventoried_share();
  store_state.fleet_subscribers = {record.fleet_subscribers().begin(),
                                   record.fleet_subscribers().end()};
  return absl::OkStatus();
}

absl::StatusOr<bool> IsOfFormat1(tables::Reader& reader) {
  GAPLESS_ASSIGN_OR_RETURN(
      const auto bytes,
      reader.Get(tables::Table::kState, StateKey{.kind = RecordKind::kIdentity}.Encode()));
  if (!bytes) return false;
  // A record that is malformed is damage, whatever the format.
  const auto record = Parse<pb::Identity>(*bytes);
  return record.ok() && !record->has_derived_records();
}

void StageCounters(const StoreState& store_state, tables::WriteBuffer& buffer) {
  pb::Counters record;
  record.set_revision(Raw(store_state.revision));
  record.set_retention_time(ToUnixMillis(store_state.retention_time));
  record.set_first_part_id(Raw(store_state.first_part_id));
  const LinkState& link = store_state.link;
  record.set_budget_time(ToUnixMillis(link.budget_time));
  record.set_budget_bytes(link.budget_bytes);
  if (link.metering) record.set_metering(Raw(*link.metering));
  record.set_metered_flag(link.metered_flag);
  buffer.Put(tables::Table::kState, StateKey{.kind = RecordKind::kCounters}.Encode(),
             record.SerializeAsString());
}

absl::Status DecodeCounters(std::string_view bytes, StoreState& store_state) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Counters>(bytes));
  store_state.revision = Revision{record.revision()};
  store_state.retention_time = FromUnixMillis(record.retention_time());
  store_state.first_part_id = PartId{record.first_part_id()};
  store_state.link = {.budget_time = FromUnixMillis(record.budget_time()),
                      .budget_bytes = record.budget_bytes(),
                      .metered_flag = record.metered_flag()};
  if (record.has_metering()) store_state.link.metering = static_cast<Metering>(record.metering());
  return absl::OkStatus();
}

std::string EncodeChild(const ChildState& state) {
  pb::Child record;
  record.set_name(state.name);
  record.set_labels(std::string(state.labels.packed()));
  record.set_next_part_id(Raw(state.next_part_id));
  record.set_evicted_until(ToUnixMillis(state.evicted_until));
  record.set_retained_evicted_until(ToUnixMillis(state.retained_evicted_until));
  record.set_binding_epoch(state.binding_epoch);
  PutMap(state.dropped, *record.mutable_dropped());
  for (const auto& [name, subscriber] : state.subscribers) {
    pb::Subscriber& saved = (*record.mutable_subscribers())[name];
    saved.set_needs_after(ToUnixMillis(subscriber.needs_after));
    saved.set_complete_revision(Raw(subscriber.complete_revision));
    saved.set_completion(subscriber.completion);
    saved.set_is_presumed(subscriber.is_presumed);
    saved.set_evicted_after(ToUnixMillis(subscriber.evicted.after));
    saved.set_evicted_before(ToUnixMillis(subscriber.evicted.before));
    for (const auto& [revision, earliest_since] : subscriber.bundles) {
      pb::Span& bundle = *saved.add_bundles();
      bundle.set_revision(Raw(revision));
      bundle.set_after(ToUnixMillis(earliest_since));
    }
  }
  for (const auto& [name, mark] : state.siblings) {
    pb::SiblingMark& saved = (*record.mutable_siblings())[name];
    saved.set_store_id(Raw(mark.store_id));
    saved.set_run(Raw(mark.run));
    saved.set_revision(Raw(mark.revision));
    if (!mark.awaited.empty()) PutSpan(mark.awaited, *saved.mutable_awaited());
    saved.set_complete_until(ToUnixMillis(mark.complete_until));
    saved.set_has_declined(mark.has_declined);
  }
  for (const auto& [run, source] : state.sources) {
    pb::Source& saved = *record.add_sources();
    saved.set_run(Raw(run));
    saved.set_revision(Raw(source.revision));
    saved.set_until(ToUnixMillis(source.until));
  }
  record.set_deletions(EncodeDeletions(state.decisions.deletions));
  record.set_retirement_decided(ToUnixMillis(state.decisions.retirement.decided));
  record.set_is_retired(state.decisions.retirement.is_retired);
  if (state.erasure.next) record.set_erase_from(Raw(*state.erasure.next));
  record.set_erased_samples_in_files(state.erasure.has_samples_in_files);
  record.set_erased_labels_in_files(state.erasure.has_labels_in_files);
  record.set_seals_revision(Raw(state.seals_revision));
  record.set_sealed_until(ToUnixMillis(state.sealed_until));
  PutMap(state.unsealed, *record.mutable_unsealed());
  record.set_scrubbed(ToUnixMillis(state.scrubbed));
  PutMap(state.flawed, *record.mutable_flawed());
  PutMap(state.closed, *record.mutable_closed());
  if (state.upstream) PutUpstream(*state.upstream, *record.mutable_upstream());
  if (state.undated) {
    pb::Undated& saved = *record.mutable_undated();
    saved.set_boot_id(state.undated->boot_id);
    saved.set_boot_time(ToUnixMillis(state.undated->boot_time));
    if (state.undated->correction) saved.set_correction_millis(state.undated->correction->count());
  }
  return record.SerializeAsString();
}

absl::StatusOr<ChildState> DecodeChild(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Child>(bytes));
  ChildState state{.name = record.name(),
                   .next_part_id = PartId{record.next_part_id()},
                   .evicted_until = FromUnixMillis(record.evicted_until()),
                   .retained_evicted_until = FromUnixMillis(record.retained_evicted_until()),
                   .dropped = GetMap<Dropped>(record.dropped()),
                   .binding_epoch = record.binding_epoch(),
                   .decisions = {.retirement = {FromUnixMillis(record.retirement_decided()),
                                                record.is_retired()}},
                   .erasure = {.has_samples_in_files = record.erased_samples_in_files(),
                               .has_labels_in_files = record.erased_labels_in_files()},
                   .seals_revision = Revision{record.seals_revision()},
                   .sealed_until = FromUnixMillis(record.sealed_until()),
                   .unsealed = GetMap<Revision>(record.unsealed()),
                   .scrubbed = FromUnixMillis(record.scrubbed()),
                   .flawed = GetMap<bool>(record.flawed()),
                   .closed = GetMap<bool>(record.closed())};
  GAPLESS_ASSIGN_OR_RETURN(state.decisions.deletions, DecodeDeletions(record.deletions()));
  if (record.has_erase_from()) state.erasure.next = PartId{record.erase_from()};
  GAPLESS_ASSIGN_OR_RETURN(state.labels, GetLabels(record.labels()));
  for (const auto& [name, subscriber] : record.subscribers()) {
    state.subscribers[name] = {
        FromUnixMillis(subscriber.needs_after()),
        Revision{subscriber.complete_revision()},
        subscriber.completion(),
        subscriber.is_presumed(),
        {FromUnixMillis(subscriber.evicted_after()), FromUnixMillis(subscriber.evicted_before())}};
    for (const pb::Span& bundle : subscriber.bundles()) {
      state.subscribers[name].bundles.push_back(
          {Revision{bundle.revision()}, FromUnixMillis(bundle.after())});
    }
  }
  for (const auto& [name, mark] : record.siblings()) {
    state.siblings[name] = {StoreId{mark.store_id()},
                            RunId{mark.run()},
                            Revision{mark.revision()},
                            RangeOf(mark.awaited()),
                            FromUnixMillis(mark.complete_until()),
                            mark.has_declined()};
  }
  for (const pb::Source& source : record.sources()) {
    state.sources[RunId{source.run()}] = {Revision{source.revision()},
                                          FromUnixMillis(source.until())};
  }
  if (record.has_upstream()) state.upstream = GetUpstream(record.upstream());
  if (const pb::Undated& saved = record.undated(); record.has_undated()) {
    state.undated = {saved.boot_id(), FromUnixMillis(saved.boot_time())};
    if (saved.has_correction_millis())
      state.undated->correction = Millis(saved.correction_millis());
  }
  return state;
}

std::string EncodeProgress(const Progress& progress) {
  pb::Progress record;
  record.set_complete_revision(Raw(progress.complete_revision));
  record.set_seen_revision(Raw(progress.seen_revision));
  record.set_announced_until(ToUnixMillis(progress.announced_until));
  record.set_fetched_millis(progress.fetched_millis);
  if (!progress.withheld.empty()) PutSpan(progress.withheld, *record.mutable_withheld());
  record.set_priority_revision(Raw(progress.priority_revision));
  record.set_rows_behind(Raw(progress.seen_revision) - Raw(progress.rows_revision));
  record.set_seals_revision(Raw(progress.seals_revision));
  record.set_heard_behind(Raw(progress.seen_revision) - Raw(progress.heard_revision));
  record.set_origin_run(Raw(progress.origin.run));
  record.set_origin_revision(Raw(progress.origin.revision));
  record.set_origin_lost_until(ToUnixMillis(progress.origin.lost_until));
  if (progress.deferral) {
    record.set_deferred_after(ToUnixMillis(progress.deferral->after));
    record.set_deferred_for(Raw(progress.deferral->reason));
  }
  if (progress.pass) {
    record.set_pass_revision(Raw(progress.pass->revision));
    record.set_pass_next_part(Raw(progress.pass->next_part));
    record.set_pass_newest(ToUnixMillis(progress.pass->newest));
  }
  return record.SerializeAsString();
}

absl::StatusOr<Progress> DecodeProgress(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Progress>(bytes));
  Progress progress{Revision{record.complete_revision()},
                    Revision{record.seen_revision()},
                    FromUnixMillis(record.announced_until()),
                    record.fetched_millis(),
                    RangeOf(record.withheld()),
                    Revision{record.priority_revision()},
                    Revision{record.seen_revision() - record.rows_behind()}};
  progress.seals_revision = Revision{record.seals_revision()};
  progress.heard_revision = Revision{record.seen_revision() - record.heard_behind()};
  progress.origin = {RunId{record.origin_run()}, Revision{record.origin_revision()},
                     FromUnixMillis(record.origin_lost_until())};
  if (record.deferred_for() != 0) {
    progress.deferral = {FromUnixMillis(record.deferred_after()), ReasonOf(record.deferred_for())};
  }
  if (record.pass_revision() != 0) {
    progress.pass = {Revision{record.pass_revision()}, PartId{record.pass_next_part()},
                     FromUnixMillis(record.pass_newest())};
  }
  return progress;
}

std::string EncodeNameBackup(const NameBackup& name_backup) {
  pb::NameBackup record;
  record.set_name(name_backup.name);
  record.set_is_replica(name_backup.is_replica);
  return record.SerializeAsString();
}

absl::StatusOr<NameBackup> DecodeNameBackup(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::NameBackup>(bytes));
  return NameBackup{record.name(), record.is_replica()};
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

}  // namespace gapless::store
