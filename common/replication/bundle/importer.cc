#include "common/replication/bundle/importer.h"

#include <algorithm>
#include <set>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/bundle/receipt.h"
#include "common/replication/send/resume.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

absl::Status Malformed(std::string_view why) {
  return absl::InvalidArgumentError("the bundle is malformed: " + std::string(why));
}

absl::Status NoRoom() {
  return absl::FailedPreconditionError(
      "the child has series for which this parent has no room under --max-series");
}

absl::StatusOr<Peer> PeerOf(const v1::BundleHeader& header) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(header.child()));
  Peer peer{.name = header.child(),
            .store_id = StoreId{header.store_id()},
            .clock = ClampedTime(header.clock()),
            .can_backfill = true};
  for (const v1::BundleHeader::Run& run : header.runs()) {
    peer.runs.push_back(
        {RunId{run.id()}, Revision{run.start_revision()}, ClampedTime(run.started())});
  }
  if (peer.runs.empty() || peer.runs.size() > store::kMaxRuns ||
      !std::ranges::is_sorted(peer.runs, {}, &Run::start) ||
      std::max(header.base_revision(), Raw(peer.runs.back().start)) > header.revision()) {
    return absl::InvalidArgumentError("its runs or revisions are impossible");
  }
  return peer;
}

absl::StatusOr<Labels> LabelsOf(const v1::BundleHeader& header) {
  std::vector<Label> labels;
  for (const auto& [name, value] : header.labels()) labels.push_back({name, value});
  return Labels::From(labels);
}

absl::StatusOr<v1::Batch> BatchOf(const std::string& frame) {
  const absl::StatusOr<std::string> bytes = ZstdDecompress(frame, kMaxMessageBytes);
  v1::Batch batch;
  if (!bytes.ok() || !batch.ParseFromString(*bytes)) return Malformed("a batch cannot be read");
  // What a stream would say of its progress is for the header and the end to say.
  v1::Batch kept;
  kept.set_revision(batch.revision());
  kept.mutable_announcements()->Swap(batch.mutable_announcements());
  kept.mutable_answers()->Swap(batch.mutable_answers());
  kept.mutable_dropped()->Swap(batch.mutable_dropped());
  kept.mutable_seals()->mutable_seals()->Swap(batch.mutable_seals()->mutable_seals());
  return kept;
}

}  // namespace

absl::Status BundleImporter::Take(const v1::BundleRecord& record, const BundleContext& context) {
  if (record.has_receipt()) {
    return absl::InvalidArgumentError("this is a receipt: it goes back to the child");
  }
  if (record.has_header() == replica_.has_value() || !receipt_.empty()) {
    return Malformed("its records are out of order");
  }
  if (record.has_header()) return Begin(record.header(), context);
  if (events_->Has(store::Event::kCleared) || events_->Has(store::Event::kRecall) ||
      replica_->child().state().binding_epoch != binding_epoch_) {
    return absl::AbortedError(
        "the copy of the child began afresh meanwhile: post the bundle again");
  }
  GAPLESS_RETURN_IF_ERROR(context.transaction.writable());
  // The stream would take a part that the bundle has made room for as one that it has told of.
  if (context.is_connected(peer_.name) &&
      !replica_->child().replica().progress().withheld.empty()) {
    return NoRoom();
  }
  if (record.has_end()) return End(context);
  GAPLESS_ASSIGN_OR_RETURN(v1::Batch batch, BatchOf(record.batch()));
  GAPLESS_RETURN_IF_ERROR(DropReplacedParts(batch));
  return Apply(batch, context);
}

// A stream that is behind the copy shows that its child has gone back. A bundle may just be old.
absl::StatusOr<v1::Resume> BundleImporter::Compare(const store::ChildStore& child,
                                                   bool is_connected) {
  const store::Upstream& upstream = UpstreamOf(child);
  const auto known = std::ranges::find(upstream.runs, peer_.run_id(), &Run::id);
  // A stream by another way has set the path, and may not have had its first batch yet.
  const bool is_same_way = !is_connected || upstream.path == std::vector{peer_.store_id};
  if (is_same_way && upstream.store_id == peer_.store_id && known != upstream.runs.end() &&
      (known + 1 == upstream.runs.end() || revision_ <= (known + 1)->start)) {
    peer_.runs = upstream.runs;
    return v1::Resume();
  }
  GAPLESS_ASSIGN_OR_RETURN(v1::Resume resume,
                           ResumeFor(SubscriptionOf(child, /*announce_all=*/false), peer_.store_id,
                                     peer_.runs, revision_));
  if (is_connected) {
    return absl::FailedPreconditionError(
        "the bundle is of another run of the child than the one that is connected");
  }
  if (resume.has_shared_revision() &&
      peer_.clock <= std::max(child.extent().before, upstream.contact.time)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the bundle is from ", FormatTime(peer_.clock),
                     ", and of an earlier history of the child than the one that has come since"));
  }
  peer_.runs.erase(peer_.runs.begin(),
                   peer_.runs.end() - std::min<ptrdiff_t>(std::ssize(peer_.runs), kRunsInHello));
  return resume;
}

absl::Status BundleImporter::Begin(const v1::BundleHeader& header, const BundleContext& context) {
  const absl::StatusOr<Peer> peer = PeerOf(header);
  const absl::StatusOr<Labels> labels = LabelsOf(header);
  if (!peer.ok() || !labels.ok())
    return Malformed(MessageOf(peer.ok() ? labels.status() : peer.status()));
  peer_ = *peer;
  base_ = Revision{header.base_revision()};
  revision_ = Revision{header.revision()};
  held_after_ = ClampedTime(header.held_after());
  send_interval_ = std::clamp(Millis(header.send_interval()), Millis(0), kLongestAbsence);

  const std::vector<StoreId> path{peer_.store_id};
  const auto known = context.counters.find(peer_.name);
  const OfferVerdict verdict = JudgeSupplier(
      {peer_.name, path, peer_.runs, address_, only_child_}, context.config, context.transaction,
      known == context.counters.end() ? "" : known->second.address);
  if (verdict.state != OfferState::kAccepted) {
    const bool is_denied = !only_child_.empty() && only_child_ != peer_.name;
    return {is_denied ? absl::StatusCode::kPermissionDenied : absl::StatusCode::kFailedPrecondition,
            verdict.refusal};
  }
  v1::Resume resume;
  if (const store::ChildStore* copy = context.transaction.Find(peer_.name)) {
    GAPLESS_ASSIGN_OR_RETURN(resume, Compare(*copy, context.is_connected(peer_.name)));
  }

  store::ChildStore& child = context.transaction.FindOrAdd(peer_.name);
  if (revision_ >= child.replica().progress().seen_revision || resume.has_shared_revision()) {
    child.EditState().labels = *labels;
  }
  if (UpstreamOf(child).path != path) SetPath(child, path, peer_.name);
  counters_ = &context.counters[peer_.name];
  ReplicaPolicy policy = PolicyOf(context.config);
  policy.may_be_outdated = true;
  events_ = child.Watch();
  replica_.emplace(
      child, context.sink, policy, peer_, *counters_,
      [&environment = context.environment](const Notice& notice) { environment.Report(notice); });
  replica_->Resume(resume, context.environment.WallClock());
  binding_epoch_ = child.state().binding_epoch;

  // Until the end, the bundle has not told of all parts.
  v1::Batch first;
  first.set_revision(Raw(revision_));
  const store::Progress& progress = child.replica().progress();
  if (progress.complete_revision < revision_ && !progress.deferral) {
    first.mutable_deferral()->set_reason(v1::GAP_REASON_NOT_IN_BUNDLE);
    first.mutable_deferral()->set_after(ToUnixMillis(std::max(held_after_, CompleteUntil(child))));
  }
  return Apply(first, context);
}

// Since the batch was made, the child may have dropped a part and begun it again under a later id.
// Or this store has heard of it and dropped it, and an old definition must not bring it back.
absl::Status BundleImporter::DropReplacedParts(v1::Batch& batch) const {
  std::set<uint32_t> replaced;
  for (const v1::Announcement& announcement : batch.announcements()) {
    const v1::Definition& definition = announcement.definition();
    const absl::StatusOr<Labels> labels = Labels::FromPacked(definition.labels());
    if (!labels.ok()) return Malformed(MessageOf(labels.status()));
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part,
                             replica_->child().catalog().FindPart(*labels, definition.number()));
    const Revision heard = replica_->child().replica().progress().complete_revision;
    if (part == nullptr
            ? Revision{batch.revision()} < heard
            : part->binding() && part->binding()->remote_id > PartId{announcement.part()}) {
      replaced.insert(announcement.part());
    }
  }
  const auto drop = [&](auto& entries) {
    const auto is_replaced = [&](const auto& entry) { return replaced.contains(entry.part()); };
    entries.erase(std::remove_if(entries.begin(), entries.end(), is_replaced), entries.end());
  };
  drop(*batch.mutable_announcements());
  drop(*batch.mutable_answers());
  return absl::OkStatus();
}

absl::Status BundleImporter::Apply(v1::Batch& batch, const BundleContext& context) {
  Replica& replica = replica_.value();
  const Time now = context.environment.WallClock();
  // Nobody is there to be asked.
  Planner planner(replica.child(), context.config.step, /*streams_all=*/true);
  BatchTotals totals;
  const size_t bytes = batch.ByteSizeLong();
  const ApplyResult result = replica.Apply(batch, now, context.environment.Now(), planner, totals);
  absl::Status failure =
      result.kind == ApplyResult::Kind::kLocalFailure ? result.error : absl::OkStatus();
  while (failure.ok()) {
    failure = context.transaction.Commit();
    if (!failure.ok() || !replica.has_chores()) break;
    failure = replica.Work(now, planner);
  }
  if (!failure.ok()) {
    context.transaction.Abandon(failure);
    return absl::UnavailableError("the store cannot write: " + MessageOf(failure));
  }
  replica.child().Post(store::Event::kReplan);
  if (result.kind == ApplyResult::Kind::kNeedsDefinitions) return NoRoom();
  if (!result.ok()) return Malformed(MessageOf(result.error));
  samples_ += totals.answered_samples;
  counters_->Count(Lane::kBackfill, totals.answered_samples, bytes, context.environment.Now());
  return absl::OkStatus();
}

absl::Status BundleImporter::End(const BundleContext& context) {
  store::ChildStore& child = replica_.value().child();
  const v1::Subscribe has = SubscriptionOf(child, /*announce_all=*/false);
  const bool names_all = base_ == Revision{0};
  if (names_all || (!has.announce_all() && Revision{has.complete_revision()} >= base_)) {
    v1::Batch last;
    last.set_revision(Raw(revision_));
    last.set_complete_behind(0);
    if (UpstreamOf(child).is_recalled && !context.is_connected(child.name())) {
      EditUpstream(child).is_recalled = false;
    }
    GAPLESS_RETURN_IF_ERROR(Apply(last, context));
  }
  if (peer_.clock > counters_->last_contact.value_or(Time())) {
    counters_->last_contact = std::min(peer_.clock, context.environment.WallClock());
    if (!context.is_connected(child.name())) counters_->fault.clear();
  }
  if (send_interval_ > Millis(0) && !context.is_connected(child.name())) {
    counters_->ExpectBack(context.environment.WallClock(), send_interval_);
  }
  receipt_ = WriteReceipt(child);
  return absl::OkStatus();
}

}  // namespace gapless::replication
