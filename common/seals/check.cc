#include "common/seals/check.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/seals/shortfalls.h"
#include "common/store/floors.h"
#include "common/store/store.h"

namespace gapless::seals {
namespace {

// With their tallies, they take up to 16 MiB if every group is in use.
constexpr size_t kSealsPerScan = 32;

// What may explain a mismatch. Each field errs towards explaining.
class Excuses {
 public:
  Excuses(const CheckScope& scope, std::span<const Seal> seals)
      : scope_(scope), seals_(seals), is_outdated_(seals.size()) {}

  // Call it before and after the scan.
  absl::Status Add(store::Store& store, TimeRange range) {
    GAPLESS_RETURN_IF_ERROR(lacks_.Add(store, scope_.child, range));
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    const store::ChildStore* child = view.Find(scope_.child);
    if (child == nullptr) return absl::NotFoundError("no child is named " + Quoted(scope_.child));
    const store::ChildState& state = child->state();
    removed_until_ = std::max({removed_until_, lacks_.removed_until(),
                               store::Floors(*child, scope_.retention).highest()});
    closed_ = state.closed;
    for (const auto& span : state.unsealed) unsealed_.Set(span.range, true);
    for (size_t i = 0; i < seals_.size(); ++i) {
      const uint64_t deletions = state.decisions.HashOfDeletions(seals_[i].span);
      if (deletions != seals_[i].deletions || (deletions != 0 && state.erasure.next)) {
        is_outdated_[i] = true;
      }
    }
    if (!state.upstream) return absl::OkStatus();
    Time heard = state.upstream->rewind ? Time() : child->replica().progress().announced_until;
    for (const auto& [name, mark] : state.siblings) heard = std::max(heard, mark.complete_until);
    heard_until_ = std::min(heard_until_, heard);
    return absl::OkStatus();
  }

  Verdict Judge(size_t index, const Tally& held) const {
    const Seal& seal = seals_[index];
    Verdict verdict{.span = seal.span, .is_partial = seal.is_partial};
    std::map<uint16_t, std::pair<Fingerprint, Fingerprint>> groups;
    for (const auto& [group, samples] : seal.tally) {
      if (group == scope_.group.value_or(group)) groups[group].first = samples;
    }
    for (const auto& [group, samples] : held) groups[group].second = samples;

    IntervalMap<bool> uncounted = scope_.group ? lacks_.Listed(*scope_.group) : lacks_.Listed();
    for (const auto& [group, both] : groups) {
      verdict.sealed_samples += both.first.samples;
      if (both.first == both.second) continue;
      Mismatch& mismatch = verdict.mismatches.emplace_back(
          Mismatch{.group = group, .span = seal.span, .sealed = both.first, .held = both.second});
      mismatch.kind = KindOf(index, mismatch);
      mismatch.is_marked_damaged = lacks_.IsDamaged(group, seal.span);
      for (const auto& gap : lacks_.Listed(group)) uncounted.Erase(gap.range);
    }
    for (const auto& gap : uncounted.Within(seal.span)) verdict.uncounted_gaps.push_back(gap.range);
    return verdict;
  }

 private:
  Mismatch::Kind KindOf(size_t index, const Mismatch& mismatch) const {
    using enum Mismatch::Kind;
    const Seal& seal = seals_[index];
    if (is_outdated_[index]) return kDeleted;
    if (mismatch.held.samples > mismatch.sealed.samples) return kExtra;
    const bool is_listed =
        lacks_.Listed(mismatch.group).Overlaps(seal.span) || seal.span.before > heard_until_;
    if (mismatch.held.samples < mismatch.sealed.samples) {
      if (removed_until_ > seal.span.after) return kRemoved;
      return is_listed || closed_.Overlaps(seal.span) ? kListed : kMissing;
    }
    // The count may come out the same by chance, if as many have gone as have come late.
    if (lacks_.Touch(mismatch.group, seal.span) && !is_listed) return kRemoved;
    const bool has_rival = std::ranges::any_of(seals_, [&](const Seal& other) {
      return other.origin != seal.origin && other.span.Overlaps(seal.span);
    });
    const bool may_be_rewritten =
        seal.span.after < lacks_.doubted_until() && seal.made > lacks_.doubted_until();
    return is_listed || has_rival || may_be_rewritten || unsealed_.Overlaps(seal.span)
               ? kConflicting
               : kWrong;
  }

  const CheckScope& scope_;
  const std::span<const Seal> seals_;
  std::vector<bool> is_outdated_;
  Shortfalls lacks_;
  Time removed_until_;
  Time heard_until_ = kAllTime.before;
  IntervalMap<bool> closed_;
  IntervalMap<bool> unsealed_;
};

// The seals of the first days of `rest`, whose end it moves to that of the last of those days.
absl::StatusOr<std::vector<Seal>> ReadSome(store::Store& store, const std::string& name,
                                           TimeRange& rest) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(name);
  if (child == nullptr) return absl::NotFoundError("no child is named " + Quoted(name));
  absl::StatusOr<std::vector<Seal>> seals = child->seals().Read(rest, kSealsPerScan + 1);
  if (!seals.ok()) {
    view.NoteReadFailure(seals.status());
  } else if (seals->size() > kSealsPerScan) {
    rest.before = std::max(SealPeriodOf(seals->back().span.before).after,
                           SealPeriodOf(seals->front().span.before).before);
  }
  if (seals.ok())
    std::erase_if(*seals, [&](const Seal& seal) { return !seal.span.Overlaps(rest); });
  return seals;
}

}  // namespace

absl::StatusOr<uint64_t> CheckSeals(store::Store& store, const CheckScope& scope, const Pace& pace,
                                    absl::FunctionRef<absl::Status(const Verdict&)> take) {
  uint64_t samples = 0;
  for (TimeRange some = scope.range; !some.empty(); some = {some.before, scope.range.before}) {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Seal> seals, ReadSome(store, scope.child, some));
    TallyScope read{scope.child, scope.reads_unsealed ? some : TimeRange(), scope.group};
    std::vector<TimeRange> spans;
    for (const Seal& seal : seals) read.range = read.range.Hull(spans.emplace_back(seal.span));
    if (read.range.empty()) continue;

    Excuses excuses(scope, seals);
    GAPLESS_RETURN_IF_ERROR(excuses.Add(store, read.range));
    GAPLESS_ASSIGN_OR_RETURN(const Tallies tallies, TallySpans(store, read, spans, pace));
    GAPLESS_RETURN_IF_ERROR(excuses.Add(store, read.range));
    samples += tallies.samples;
    for (size_t i = 0; i < seals.size(); ++i) {
      GAPLESS_RETURN_IF_ERROR(take(excuses.Judge(i, tallies.of_spans[i])));
    }
  }
  return samples;
}

}  // namespace gapless::seals
