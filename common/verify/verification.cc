#include "common/verify/verification.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"
#include "common/seals/check.h"
#include "common/store/floors.h"
#include "common/verify/mending.h"

namespace gapless::verify {
namespace {

using Kind = seals::Mismatch::Kind;
using Reasons = IntervalMap<std::string_view>;

constexpr std::string_view kNoSeal = "there is no seal of it";
constexpr std::string_view kAwayWithoutSeal = "the child is away, and there is no seal of it";

// What the store knows without reading a sample.
struct Outline {
  TimeRange known;
  TimeRange sealed;  // Contains the seals in the range.
  Time floor;
};

absl::StatusOr<Outline> OutlineOf(store::Store& store, const ComparisonScope& scope,
                                  const Retention& retention) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(scope.child);
  if (child == nullptr) return absl::NotFoundError("no child is named " + Quoted(scope.child));
  Outline outline{.known = KnownExtentOf(*child).Hull(child->AwaitedSpan()),
                  .floor = store::Floors(*child, retention).highest()};
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Seal> seals,
                           child->seals().Read(scope.range, SIZE_MAX, /*wants_tallies=*/false));
  for (const Seal& seal : seals) {
    if (seal.span.Overlaps(scope.range)) outline.sealed = outline.sealed.Hull(seal.span);
  }
  outline.known = outline.known.Hull(outline.sealed);
  // A child that is away may have collected more since, unless it has been retired.
  if (!replication::IsRetired(*child)) outline.known.before = kAllTime.before;
  return outline;
}

class Verifier {
 public:
  Verifier(store::Store& store, Peers& peers, const ComparisonScope& scope,
           const ComparisonOptions& options)
      : store_(store), peers_(peers), scope_(scope), options_(options) {}

  absl::StatusOr<Verification> Run(SealUse seal_use) && {
    Outline outline;
    if (seal_use != SealUse::kNone) {
      GAPLESS_ASSIGN_OR_RETURN(outline, OutlineOf(store_, scope_, options_.retention));
    }
    const auto remote = peers_.Connect(scope_.child, options_.is_cancelled);
    if (outline.sealed.empty() || absl::IsCancelled(remote.status())) {
      GAPLESS_RETURN_IF_ERROR(remote.status());
    }
    // The child had no samples then. Before its own floor, a store may just not know of them.
    const TimeRange unborn{scope_.range.after == kAllTime.after ? kAllTime.after : outline.floor,
                           outline.known.after};
    ComparisonScope asked = scope_;
    if (!remote.ok() || (seal_use == SealUse::kFirst && !outline.sealed.empty())) {
      asked.range.after = remote.ok() ? outline.sealed.before : kAllTime.before;
      const TimeRange unasked = scope_.range.Intersect({kAllTime.after, asked.range.after});
      open_.Set(unasked.Intersect(outline.known), remote.ok() ? kNoSeal : kAwayWithoutSeal);
      open_.Set(unasked.Intersect({kAllTime.after, outline.floor}), kRemovedHere);
      kept_after_ = outline.floor;
    }
    if (remote.ok()) {
      GAPLESS_ASSIGN_OR_RETURN(static_cast<Comparison&>(result_),
                               Compare(store_, **remote, asked, options_));
      result_.bytes_exchanged = (*remote)->bytes_exchanged();
      if (outline.sealed.empty()) return std::move(result_);
      is_connected_ = true;
      for (const auto& [range, reason] : result_.uncompared) open_.Set(range, reason);
      kept_after_ = std::max({kept_after_, result_.source_floor, result_.own_floor});
      if (options_.repair) GAPLESS_RETURN_IF_ERROR(CorrectConflicts());
    }

    open_.EraseIf(unborn, [](auto reason) { return reason != kSourceHasNoSample; });
    GAPLESS_RETURN_IF_ERROR(CheckOpenSpans());
    GAPLESS_RETURN_IF_ERROR(NameMetrics());
    if (!remote.ok()) GAPLESS_RETURN_IF_ERROR(CheckMetricIsKnown());
    Conclude();
    return std::move(result_);
  }

 private:
  absl::Status Check(TimeRange range, absl::FunctionRef<absl::Status(const seals::Verdict&)> take) {
    seals::CheckScope scope{.child = scope_.child, .range = range, .retention = options_.retention};
    if (!scope_.metric.empty()) scope.group = seals::GroupOf(scope_.metric);
    return seals::CheckSeals(
               store_, scope, [&] { return !options_.is_cancelled(); }, take)
        .status();
  }

  absl::Status CorrectWrong(const seals::Verdict& verdict) {
    for (const seals::Mismatch& mismatch : verdict.mismatches) {
      if (mismatch.kind != Kind::kWrong) continue;
      GAPLESS_ASSIGN_OR_RETURN(const uint64_t corrected, Correct(store_, peers_, scope_.child,
                                                                 mismatch, options_.is_cancelled));
      result_.corrected += corrected;
    }
    return absl::OkStatus();
  }

  // Of two values, only a seal can tell which is right.
  absl::Status CorrectConflicts() {
    TimeRange range;
    for (const Difference& difference : result_.differences) {
      if (difference.counts.conflicting > 0) range = range.Hull(difference.range);
    }
    return Check(range, [&](const seals::Verdict& verdict) { return CorrectWrong(verdict); });
  }

  absl::Status CheckOpenSpans() {
    TimeRange range;
    for (const auto& span : open_) range = range.Hull(span.range);
    by_source_ = result_.differences.size();
    return Check(range, [&](const seals::Verdict& verdict) {
      if (!open_.Overlaps(verdict.span)) return absl::OkStatus();
      Take(verdict);
      return options_.repair ? Repair(verdict) : absl::OkStatus();
    });
  }

  absl::Status Repair(const seals::Verdict& verdict) {
    GAPLESS_RETURN_IF_ERROR(CorrectWrong(verdict));
    std::vector<seals::Mismatch> unlisted;
    std::vector<seals::Mismatch> listed;
    for (const seals::Mismatch& mismatch : verdict.mismatches) {
      if (mismatch.kind == Kind::kMissing) unlisted.push_back(mismatch);
      if (mismatch.kind == Kind::kListed) listed.push_back(mismatch);
    }
    GAPLESS_RETURN_IF_ERROR(WantAgain(store_, scope_.child, unlisted, Wanting::kAsDamaged));
    const bool source_has_some = is_connected_ && verdict.span.before > result_.source_floor;
    return WantAgain(store_, scope_.child, listed,
                     source_has_some ? Wanting::kGaps : Wanting::kSkippedGaps);
  }

  void Take(const seals::Verdict& verdict) {
    const TimeRange span = verdict.span;
    result_.sealed_samples += verdict.sealed_samples;
    checked_.Set(span, true);
    for (const TimeRange gap : verdict.uncounted_gaps) {
      doubts_.Set(gap, "a gap is listed there, of which the seal does not know");
    }
    if (verdict.is_partial)
      doubts_.Set(span, "the child had lost some of it before it made the seal");
    for (const seals::Mismatch& mismatch : verdict.mismatches) {
      const uint64_t fewer = mismatch.sealed.samples - mismatch.held.samples;
      switch (mismatch.kind) {
        case Kind::kListed:
          if (span.after < result_.source_floor) {
            Record(mismatch, {.lost = fewer});
            doubts_.Set(span, "the source no longer has what this parent lacks there");
            break;
          }
          [[fallthrough]];
        case Kind::kMissing:
          Record(mismatch, {.missing = fewer});
          break;
        case Kind::kWrong:
        case Kind::kConflicting:
          Record(mismatch, {.conflicting = 1});
          break;
        case Kind::kExtra:
          doubts_.Set(span, "this parent has more samples there than the seal counts");
          break;
        case Kind::kRemoved:
          doubts_.Set(span, kRemovedHere);
          kept_after_ = std::max(kept_after_, span.before);
          break;
        case Kind::kDeleted:
          doubts_.Set(span, "the seal was not made anew after a deletion");
          break;
      }
    }
  }

  void Record(const seals::Mismatch& mismatch, DifferenceCounts counts) {
    // The source may have answered for some of the seal's span, and that is counted already.
    for (const Difference& known : std::span(result_.differences).first(by_source_)) {
      if (!known.range.Overlaps(mismatch.span) || seals::GroupOf(known.chart) != mismatch.group)
        continue;
      for (uint64_t* lacking : {&counts.missing, &counts.lost}) {
        *lacking -= std::min(*lacking, known.counts.missing);
      }
      if (known.counts.conflicting + known.counts.missing > 0) counts.conflicting = 0;
      doubts_.Set(mismatch.span, "the seal's day differs elsewhere too");
    }
    if (counts == DifferenceCounts()) return;
    result_.total += counts;
    if (result_.differences.size() == kMaxListedDifferences) return;
    result_.differences.push_back({{}, mismatch.span, counts, /*is_by_seal=*/true});
    groups_.push_back(mismatch.group);
  }

  absl::Status NameMetrics() {
    GAPLESS_ASSIGN_OR_RETURN(auto metrics,
                             MetricsOf(store_, scope_.child, {groups_.begin(), groups_.end()}));
    for (size_t i = 0; i < groups_.size(); ++i) {
      // Of several names in one group, any may be the one that differs.
      const std::set<std::string>& names = metrics[groups_[i]];
      if (names.size() != 1) continue;
      std::array<Label, 1> name{{{kNameLabel, *names.begin()}}};
      result_.differences[by_source_ + i].chart = Labels::From(name).value_or(Labels());
    }
    return absl::OkStatus();
  }

  // A typo must not pass for a metric that is whole.
  absl::Status CheckMetricIsKnown() {
    if (scope_.metric.empty()) return absl::OkStatus();
    const uint16_t group = seals::GroupOf(scope_.metric);
    GAPLESS_ASSIGN_OR_RETURN(auto metrics, MetricsOf(store_, scope_.child, {group}));
    if (metrics[group].contains(scope_.metric) || result_.total.missing > 0)
      return absl::OkStatus();
    return absl::NotFoundError("neither this parent nor a seal has a chart named " +
                               Quoted(scope_.metric) + ": give a metric's name, without labels");
  }

  void Conclude() {
    const bool has_samples = result_.samples + result_.sealed_samples > 0;
    if (has_samples)
      open_.EraseIf(kAllTime, [](auto reason) { return reason == kSourceHasNoSample; });
    for (const auto& [range, doubt] : doubts_) {
      checked_.Erase(range);
      open_.Update(range, [why = doubt](std::optional<std::string_view> reason) {
        return reason == kNoSeal || reason == kAwayWithoutSeal ? why : reason;
      });
    }
    for (const auto& span : checked_) open_.Erase(span.range);
    open_.Coarsen(
        kMaxListedUncompared,
        [](const auto& a, const auto& b) { return b.range.after - a.range.before; },
        [](std::string_view a, std::string_view /*b*/) { return a; });

    // Without a start, the range begins after the last that was removed and is not proved whole.
    Time start = kAllTime.after;
    bool is_all_compared = true;
    result_.uncompared.clear();
    for (const auto& [range, reason] : open_) {
      result_.uncompared.push_back({range, reason});
      if (scope_.range.after == kAllTime.after && range.before <= kept_after_ && has_samples) {
        start = range.before;
      } else {
        is_all_compared = false;
      }
    }
    for (const auto& span : checked_.Within({start, kAllTime.before})) {
      result_.range = result_.range.Hull(span.range);
    }
    result_.is_identical =
        is_all_compared && result_.total.missing == 0 && result_.total.conflicting == 0;
  }

  store::Store& store_;
  Peers& peers_;
  const ComparisonScope& scope_;
  const ComparisonOptions& options_;
  Verification result_;
  bool is_connected_ = false;
  Reasons open_;               // What the source has not answered for.
  IntervalMap<bool> checked_;  // Against a seal.
  Reasons doubts_;             // Where the seal settles nothing.
  Time kept_after_;            // Both sides keep all that is later.
  size_t by_source_ = 0;       // The first differences. The others are of `groups_`.
  std::vector<uint16_t> groups_;
};

}  // namespace

absl::StatusOr<Verification> Verify(store::Store& store, Peers& peers, const ComparisonScope& scope,
                                    const ComparisonOptions& options, SealUse seal_use) {
  return Verifier(store, peers, scope, options).Run(seal_use);
}

}  // namespace gapless::verify
