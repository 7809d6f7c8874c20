#include "common/replication/siblings/standing.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/coarse_spans.h"
#include "common/replication/provenance.h"
#include "common/replication/upstream.h"

namespace gapless::replication {

void AddSpan(TimeRange range, SpanSet& spans) { AddCoarsely(range, spans, Ledger::kMaxSpans); }

Standing Standing::Of(const store::ChildStore& child, const Referrals* referrals) {
  const store::Upstream& upstream = UpstreamOf(child);
  const store::Progress& progress = child.replica().progress();
  const TimeRange held_back = HeldBackForGood(child);
  const Time pending_after = child.catalog().pending_after().value_or(kAllTime.before);
  return {
      .run = child.store_state().runs.back().id,
      .revision = child.store_state().revision,
      .seals = child.state().seals_revision,
      .labels = child.state().labels,
      .path = upstream.path,
      .extent = child.extent().Hull(held_back),
      .complete_until = CompleteUntilWithSiblings(child),
      .pending_after = held_back.empty() ? pending_after : std::min(pending_after, held_back.after),
      .nameless = child.state().dropped,
      .sources = SourcesOf(child),
      .reach = referrals == nullptr ? Referrals::Reach::kNone : referrals->reach(),
      .upstream = upstream.rewind ? std::nullopt : upstream.store_id,
      .upstream_runs = upstream.runs,
      .complete = progress.complete_revision,
      .priority = progress.priority_revision,
      .seen = progress.seen_revision};
}

void Standing::Put(v1::Standing& message) const {
  message.mutable_mark()->set_run(Raw(run));
  message.mutable_mark()->set_revision(Raw(revision));
  message.set_seals_revision(Raw(seals));
  message.set_labels(std::string(labels.packed()));
  for (const StoreId id : path) message.add_path(Raw(id));
  if (!extent.empty()) PutSpan(extent, *message.mutable_extent());
  message.set_complete_until(ToUnixMillis(complete_until));
  message.set_pending_after(ToUnixMillis(pending_after));
  for (const auto& [range, dropped] : nameless) {
    v1::Standing::Nameless& gap = *message.add_nameless();
    PutSpan(range, *gap.mutable_span());
    gap.set_reason(static_cast<v1::GapReason>(dropped.reason));
    gap.set_revision(Raw(dropped.revision));
  }
  for (const auto& [source_run, source] : sources) {
    v1::Standing::Source& sent = *message.add_sources();
    sent.set_run(Raw(source_run));
    sent.set_revision(Raw(source.revision));
    sent.set_until(ToUnixMillis(source.until));
  }
  message.set_reach(static_cast<v1::Standing::Reach>(reach));
  if (!upstream) return;
  message.set_upstream(Raw(*upstream));
  PutRuns(upstream_runs, *message.mutable_upstream_runs());
  message.set_complete_revision(Raw(complete));
  message.set_priority_revision(Raw(priority));
  message.set_seen_revision(Raw(seen));
}

absl::StatusOr<Standing> Standing::From(const v1::Standing& message) {
  if (message.path_size() > static_cast<int>(kMaxPathLength) ||
      message.nameless_size() > static_cast<int>(Ledger::kMaxSpans) ||
      message.sources_size() > static_cast<int>(store::kMaxSources) ||
      !v1::Standing::Reach_IsValid(message.reach())) {
    return absl::InvalidArgumentError("a standing is past its limits");
  }
  Standing standing{.run = RunId{message.mark().run()},
                    .revision = Revision{message.mark().revision()},
                    .seals = Revision{message.seals_revision()},
                    .complete_until = ClampedTime(message.complete_until()),
                    .pending_after = ClampedTime(message.pending_after()),
                    .reach = static_cast<Referrals::Reach>(message.reach()),
                    .complete = Revision{message.complete_revision()},
                    .priority = Revision{message.priority_revision()},
                    .seen = Revision{message.seen_revision()}};
  GAPLESS_ASSIGN_OR_RETURN(standing.labels, Labels::FromPacked(message.labels()));
  GAPLESS_ASSIGN_OR_RETURN(standing.extent, GetSpan(message.extent()));
  GAPLESS_ASSIGN_OR_RETURN(standing.upstream_runs, GetRuns(message.upstream_runs()));
  for (const uint64_t id : message.path()) standing.path.push_back(StoreId{id});
  for (const v1::Standing::Nameless& gap : message.nameless()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(gap.span()));
    standing.nameless.Set(range, {GapReasonFrom(gap.reason()).value_or(GapReason::kDamaged),
                                  Revision{gap.revision()}});
  }
  for (const v1::Standing::Source& source : message.sources()) {
    standing.sources[RunId{source.run()}] = {Revision{source.revision()},
                                             ClampedTime(source.until())};
  }
  if (message.has_upstream()) standing.upstream = StoreId{message.upstream()};
  return standing;
}

std::optional<Revision> Standing::RevisionFor(const store::ChildStore& own) const {
  const store::Upstream& ours = UpstreamOf(own);
  if (!upstream || upstream != ours.store_id || ours.rewind) return std::nullopt;
  const Revision own_seen = own.replica().progress().seen_revision;
  // After a restore, one of the two may know of revisions that the other counts anew.
  if (SharedRevision(ours.runs, own_seen, upstream_runs, seen) < std::min(own_seen, seen)) {
    return std::nullopt;
  }
  return std::min(complete, own_seen);
}

std::optional<Revision> Standing::RevisionFor(const store::ChildStore& own,
                                              const store::Part& part) const {
  const std::optional<Revision> of_all = RevisionFor(own);
  const History& runs = UpstreamOf(own).runs;
  // A child may choose other priority parts at each start, and its next pass leaves out the former.
  const bool is_priority = of_all && part.is_priority() && !runs.empty() &&
                           !upstream_runs.empty() && runs.back().id == upstream_runs.back().id &&
                           part.known_revision() > runs.back().start;
  if (!is_priority) return of_all;
  return std::max(*of_all, std::min(priority, own.replica().progress().seen_revision));
}

}  // namespace gapless::replication
