#include "common/seals/notary.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/seals/shortfalls.h"
#include "common/store/store.h"

namespace gapless::seals {
namespace {

constexpr Millis kFirstRecountPause = std::chrono::seconds(1);
// These share a scan and a commit.
constexpr size_t kDaysPerStep = 8;
// A group costs about 11 bytes in a seal. This many new samples in each make a renewal worth it.
constexpr double kSamplesPerRenewedGroup = 200;
// One sample from a wrong clock must not cause decades of empty seals.
constexpr Millis kLongestSealedPast = std::chrono::days(3660);

// Null while nothing may be sealed. A seal must not count what a deletion is about to remove.
const store::ChildStore* SealableChild(const store::ReadView& view) {
  const store::ChildStore* child = view.Find(view.store_state().name);
  if (child == nullptr || !view.writable().ok()) return nullptr;
  const store::ChildState& state = child->state();
  return state.upstream || state.undated || state.erasure.next ? nullptr : child;
}

// The work on one day's seal.
struct Draft {
  Seal seal;  // Without its tally.
  std::optional<Seal> old;
  bool has_new_deletions = false;  // Since `old`, in its span.
  TimeRange counted;               // The whole span, or only what comes after that of `old`.
};

absl::StatusOr<Draft> DraftFor(const store::ChildStore& child, TimeRange day, Time wall_clock) {
  const store::ChildState& state = child.state();
  const store::StoreState& store_state = child.store_state();
  const auto unsealed = state.unsealed.Within(day);
  Draft draft{.seal = {.origin = store_state.store_id, .made = wall_clock}};
  Seal& seal = draft.seal;
  GAPLESS_ASSIGN_OR_RETURN(draft.old, child.seals().Find(day.before, seal.origin));
  draft.counted = seal.span = day.Intersect({child.extent().after, state.sealed_until});
  if (draft.old) {
    const Seal& old = *draft.old;
    draft.counted = seal.span = seal.span.Hull(old.span);
    seal.made = std::max(seal.made, old.made + Millis(1));
    draft.has_new_deletions = old.deletions != state.decisions.HashOfDeletions(old.span);
    if (unsealed.front().range.after >= old.span.before && seal.span.after == old.span.after) {
      draft.counted.after = old.span.before;
    }
  }
  seal.deletions = state.decisions.HashOfDeletions(seal.span);
  seal.off = DowntimesOf(store_state.runs, seal.span);
  if (seal.off.size() > kMaxOffSpansPerSeal) {
    std::ranges::stable_sort(seal.off, std::greater(), &TimeRange::length);
    seal.off.resize(kMaxOffSpansPerSeal);
    std::ranges::sort(seal.off, {}, &TimeRange::after);
  }
  return draft;
}

// Nothing if the old seal must stay, or would not change.
std::optional<Seal> Conclude(Draft draft, Tally counted, const Shortfalls& lacks) {
  Seal& seal = draft.seal;
  if (seal.span.empty()) return std::nullopt;
  if (!draft.old) {
    seal.tally = std::move(counted);
    seal.is_partial = lacks.Touch(seal.span);
    return std::move(seal);
  }
  const Seal& old = *draft.old;
  const TimeRange added{old.span.before, seal.span.before};
  seal.is_partial = old.is_partial || (!added.empty() && lacks.Touch(added));
  const bool is_recount = draft.counted == seal.span;
  if (is_recount && draft.has_new_deletions && !lacks.Touch(old.span)) {
    seal.tally = std::move(counted);
    return std::move(seal);
  }
  // Without the samples, nothing tells how many of them a deletion has taken.
  if (draft.has_new_deletions) seal.deletions = old.deletions;
  seal.tally = old.tally;
  for (const auto& [group, samples] : counted) {
    Fingerprint& sealed = seal.tally[group];
    if (!is_recount) {
      sealed += samples;
    } else if (samples.samples > sealed.samples) {
      // A group that has not grown keeps its hash, so that damage here does not become the truth.
      seal.is_partial |= lacks.Touch(group, seal.span);
      sealed = samples;
    }
  }
  if (seal.span == old.span && seal.tally == old.tally) return std::nullopt;
  return std::move(seal);
}

Millis RenewalAfter(const Seal& seal) {
  double samples = 0;
  for (const auto& [group, counted] : seal.tally) samples += static_cast<double>(counted.samples);
  const double wanted = kSamplesPerRenewedGroup * static_cast<double>(seal.tally.size());
  const auto renewal = seal.span.length() * (wanted / std::max(samples, 1.0));
  return std::clamp(std::chrono::duration_cast<Millis>(renewal), Notary::kShortestRenewal,
                    Notary::kLongestRenewal);
}

}  // namespace

absl::Status Notary::Tick(Time wall_clock, Instant now, const Retention& retention,
                          const Pace& pace) {
  GAPLESS_ASSIGN_OR_RETURN(Outlook outlook, Look(wall_clock - kSettlingTime));
  if (outlook.has_unsealed && !std::exchange(awaits_recount_, true)) {
    if (now - next_recount_ >= kShortestRenewal) recount_pause_ = {};
    recount_pause_ = std::clamp(2 * recount_pause_, kFirstRecountPause, kShortestRenewal);
    next_recount_ = now + recount_pause_;
  }

  TimeRange& fresh = outlook.fresh;
  const bool extends = now >= next_extension_;
  // A day that has ended does not wait.
  if (!extends) fresh.before = SealPeriodOf(fresh.before + Millis(1)).after;
  if (!fresh.empty()) {
    GAPLESS_RETURN_IF_ERROR(Claim(fresh));
    GAPLESS_RETURN_IF_ERROR(Renew(fresh, wall_clock, pace));
    // Samples must be counted before they expire.
    const Millis kept = retention.shortest();
    if (extends) next_extension_ = now + (KeepsLess(kept, 4 * renewal_) ? kept / 4 : renewal_);
  }

  if (!awaits_recount_ || now < next_recount_) return absl::OkStatus();
  awaits_recount_ = false;
  return Renew(kAllTime, wall_clock, pace);
}

absl::Status Notary::SealAll(Time wall_clock, const Pace& pace) {
  GAPLESS_ASSIGN_OR_RETURN(const Outlook outlook, Look(wall_clock));
  if (!outlook.fresh.empty()) GAPLESS_RETURN_IF_ERROR(Claim(outlook.fresh));
  return Renew(kAllTime, wall_clock, pace);
}

absl::StatusOr<Notary::Outlook> Notary::Look(Time settled) const {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
  const store::ChildStore* child = SealableChild(view);
  if (child == nullptr || child->extent().empty()) return Outlook();
  return Outlook{child->extent().Intersect({child->state().sealed_until, settled}),
                 !child->state().unsealed.empty()};
}

absl::Status Notary::Claim(TimeRange fresh) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  if (SealableChild(transaction) == nullptr) return absl::OkStatus();
  store::ChildStore& child = *transaction.Find(transaction.store_state().name);
  fresh.after = std::max(child.state().sealed_until, child.extent().after);
  if (fresh.empty()) return absl::OkStatus();
  child.EditState().sealed_until = fresh.before;
  child.NoteUnsealed(fresh);
  return transaction.Commit();
}

absl::Status Notary::Renew(TimeRange range, Time wall_clock, const Pace& pace) {
  while (!range.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(range.before, RenewSome(range, wall_clock, pace));
  }
  return absl::OkStatus();
}

absl::StatusOr<Time> Notary::RenewSome(TimeRange range, Time wall_clock, const Pace& pace) {
  std::string name;
  Revision revision{};
  RunId run{};
  TimeRange days;
  std::vector<Draft> drafts;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    const store::ChildStore* child = SealableChild(view);
    if (child == nullptr) return kAllTime.after;
    const auto unsealed = child->state().unsealed.Within(range);
    if (unsealed.empty()) return kAllTime.after;
    name = child->name();
    revision = view.store_state().revision;
    run = view.store_state().runs.back().id;
    // A seal of a day of which nothing is left would only say that something is missing.
    const Time oldest = std::max(child->catalog().Summarize().held.after,
                                 child->state().sealed_until - kLongestSealedPast);
    for (TimeRange day = SealPeriodOf(unsealed.back().range.before);
         drafts.size() < kDaysPerStep && day.Overlaps(range) &&
         child->state().unsealed.Overlaps(day);
         day = {day.after - kSealPeriod, day.after}) {
      days = days.Hull(day);
      GAPLESS_ASSIGN_OR_RETURN(Draft draft, DraftFor(*child, day, wall_clock));
      if (draft.old || day.before > oldest) {
        drafts.push_back(std::move(draft));
        continue;
      }
      GAPLESS_ASSIGN_OR_RETURN(const auto earlier,
                               child->seals().Read({range.after, day.after}, 1));
      if (earlier.empty()) days.after = range.after;
      break;
    }
  }

  TallyScope scope{name};
  std::vector<TimeRange> spans;
  for (const Draft& draft : drafts)
    scope.range = scope.range.Hull(spans.emplace_back(draft.counted));
  GAPLESS_ASSIGN_OR_RETURN(Tallies tallies, TallySpans(store_, scope, spans, pace));
  // The origin's gaps do not close by themselves, so these are all that the scan can have met.
  Shortfalls lacks;
  GAPLESS_RETURN_IF_ERROR(lacks.Add(store_, name, days));

  const auto put = [&](store::ChildStore& child) -> absl::Status {
    // A deletion that came meanwhile has been counted by half.
    const auto is_outdated = [&](const Draft& draft) {
      return draft.seal.deletions != child.state().decisions.HashOfDeletions(draft.seal.span);
    };
    if (child.store_state().runs.back().id != run || std::ranges::any_of(drafts, is_outdated)) {
      return absl::OkStatus();
    }
    for (size_t i = drafts.size(); i-- > 0;) {
      const auto seal = Conclude(std::move(drafts[i]), std::move(tallies.of_spans[i]), lacks);
      if (!seal) continue;
      GAPLESS_RETURN_IF_ERROR(child.PutSeal(*seal));
      if (seal->span.before == child.state().sealed_until) renewal_ = RenewalAfter(*seal);
    }
    child.EditState().unsealed.EraseIf(days, [&](Revision noted) { return noted <= revision; });
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(maintenance::EditChild(store_, name, put));
  return days.after;
}

}  // namespace gapless::seals
