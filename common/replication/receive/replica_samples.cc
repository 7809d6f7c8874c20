// How a replica takes in live rows and answers.

#include <algorithm>
#include <bit>
#include <utility>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/replication/receive/deleted_gaps.h"
#include "common/replication/receive/replica.h"
#include "common/replication/upstream.h"
#include "common/store/catalog/prefetch.h"

namespace gapless::replication {
namespace {

constexpr size_t kPrefetchedRows = 16;

DimensionId HighestDimension(const codec::BlockHeader& header) {
  return static_cast<DimensionId>(std::bit_width(header.dimensions) - 1);
}

// An old bundle may have brought the definition, so the next subscription asks for all of them.
ApplyResult UndefinedDimension(store::ChildStore& child) {
  EditUpstream(child).is_recalled = true;
  return ApplyResult::PeerFault("a sample is of a dimension that was never defined");
}

}  // namespace

ApplyResult Replica::NoteStored(const absl::StatusOr<store::AppendResult>& result) {
  if (!result.ok()) return result.status();
  counters_.conflicts += result->conflicts.size();
  return {};
}

ApplyResult Replica::ApplyFrame(const std::string& frame, Instant arrived, BatchTotals& totals) {
  auto decoded = decoder_.Decode(frame);
  if (!decoded.ok()) return ApplyResult::PeerFault(decoded.status());
  std::vector<Sample>& rows = decoded->samples;
  totals.live_samples = rows.size();
  GAPLESS_RETURN_IF_ERROR(gate_.Filter(rows));
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<store::Part*> parts, FindBound(child_, rows));
  if (parts.size() < rows.size()) return ApplyResult::NeedsDefinitions();

  if (!std::ranges::all_of(parts, &store::Part::is_priority)) {
    store::Progress& progress = child_.replica().EditProgress();
    progress.rows_revision = progress.seen_revision;
  }
  const bool has_deletions = !child_.state().decisions.deletions.empty();
  bool crosses_parts = false;
  Time newest = newest_;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchedRows < rows.size()) store::Prefetch(*parts[i + kPrefetchedRows]);
    newest = std::max(newest, rows[i].point.time);
    SeriesRef& series = rows[i].series;
    if (!IsDefined(*parts[i], series.dimension)) return UndefinedDimension(child_);
    if (IsNumberedAlike(*parts[i]) && !has_deletions) {
      series.part = parts[i]->id();
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto local, LocalSeries(child_, *parts[i], series.dimension));
    if (!local) return ApplyResult::NeedsDefinitions();
    series = *local;
    crosses_parts |= series.part != parts[i]->id();
  }
  newest_ = newest;
  return NoteStored(
      sink_.PutLive(child_, {rows, decoded->payloads, parts, crosses_parts, arrived}));
}

ApplyResult Replica::ApplyBlock(store::Part& part, codec::Block block) {
  const DimensionId highest = HighestDimension(block.header);
  const bool is_whole = !gate_.Withholds({part.binding()->remote_id, highest});
  if (is_whole && !IsDefined(part, highest)) return UndefinedDimension(child_);
  if (is_whole && IsNumberedAlike(part) && !HasErased(child_, part, block.header.dimensions)) {
    return NoteStored(sink_.PutBlock(child_, part, std::move(block)));
  }
  const absl::StatusOr<Columns> columns = codec::DecodeBlock(block.bytes);
  if (!columns.ok()) return ApplyResult::PeerFault(columns.status());
  SampleList samples;
  for (const Column& column : *columns) {
    const DimensionId dimension = column.dimension;
    if (gate_.Withholds({part.binding()->remote_id, dimension})) continue;
    if (!IsDefined(part, dimension)) return UndefinedDimension(child_);
    GAPLESS_ASSIGN_OR_RETURN(const auto series, LocalSeries(child_, part, dimension));
    if (!series) return ApplyResult::NeedsDefinitions();
    samples.Add(*series, column);
  }
  return NoteStored(sink_.PutBackfill(child_, samples));
}

absl::StatusOr<IntervalMap<GapReason>> Replica::TakeAbsences(const v1::Answer& answer,
                                                             store::Part& part) {
  if (answer.absences_size() > static_cast<int>(8 * Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError("an answer has too many absences");
  }
  IntervalMap<GapReason> absences;
  for (const v1::Absence& absence : answer.absences()) {
    GAPLESS_ASSIGN_OR_RETURN(TimeRange range, GetSpan(absence.span()));
    // Some series lack the span. That is no gap as far as they would have expired here too.
    if (const DimensionMask series = absence.dimensions(); series != 0 && IsNumberedAlike(part)) {
      const Time expired_until = std::min(sink_.Wanted(child_).Of(part, series), range.before);
      if (expired_until > range.after) child_.NoteThinned(part, {series, expired_until});
      range.after = std::max(range.after, expired_until);
    }
    absences.Set(range, ReasonFromSender(absence.reason()));
  }
  return absences;
}

// The samples of such an answer are as good as any. But the ledger may stand for later ones too.
bool Replica::IsOutdated(const store::Part& part, Revision revision) const {
  const store::Progress& progress = child_.replica().progress();
  const Revision rows = part.is_priority() ? progress.seen_revision : progress.rows_revision;
  return policy_.may_be_outdated && revision < std::max(part.known_revision(), rows);
}

ApplyResult Replica::ApplyAnswer(v1::Answer& answer, Revision revision, Planner& planner,
                                 BatchTotals& totals) {
  const absl::StatusOr<TimeRange> span = GetSpan(answer.covered());
  if (!span.ok()) return ApplyResult::PeerFault(span.status());
  const TimeRange covered = *span;
  GAPLESS_ASSIGN_OR_RETURN(store::Part * bound,
                           child_.replica().FindByRemoteId(PartId{answer.part()}));
  if (bound == nullptr) return ApplyResult::NeedsDefinitions();
  store::Part& part = *bound;
  const auto absences = TakeAbsences(answer, part);
  if (!absences.ok()) return ApplyResult::PeerFault(absences.status());

  TimeRange withheld;
  for (std::string& bytes : *answer.mutable_blocks()) {
    const auto header = codec::ValidateBlock(bytes);
    if (!header.ok()) return ApplyResult::PeerFault(header.status());
    totals.answered_samples += header->samples;
    totals.answered_weight += header->weight();
    if (!covered.Contains(header->range) || totals.answered_weight > kMaxBatchSamples) {
      return ApplyResult::PeerFault("an answer's blocks are outside its range, or too many");
    }
    if (gate_.Withholds({part.binding()->remote_id, HighestDimension(*header)})) {
      withheld = withheld.Hull(header->range);
    }
    if (auto result = ApplyBlock(part, {*header, std::move(bytes)}); !result.ok()) return result;
  }

  if (IsOutdated(part, revision)) return {};
  if (answer.has_held()) {
    // This store may have lost or gained samples since it asked.
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own, FingerprintOfBound(child_, part, covered));
    if (own != GetFingerprint(answer.held())) {
      planner.NoteAnswered(part, covered, /*is_exhausted=*/false);
      return {};
    }
  }
  EditLedger(part, covered.Intersect(part.extent()),
             [&](Ledger& ledger) { ledger.Settle(covered, revision, *absences); });
  if (!withheld.empty()) gate_.NoteWithheld(&part, withheld);
  const bool is_exhausted = answer.rest() != v1::GAP_REASON_UNSPECIFIED;
  if (is_exhausted) {
    const TimeRange rest{covered.before, part.extent().before};
    EditLedger(part, rest, [&](Ledger& ledger) {
      if (!store::SpeaksForOtherParts(part))
        DismissDeleted(child_, part, part.all_dimensions(), rest, ledger);
      ledger.GiveUp(rest, ReasonFromSender(answer.rest()));
    });
  }
  planner.NoteAnswered(part, covered, is_exhausted);
  return {};
}

}  // namespace gapless::replication
