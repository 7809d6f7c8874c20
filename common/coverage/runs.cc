#include "common/coverage/runs.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace gapless::coverage {
namespace {

// Enough for one span more than are listed, with a run outside the range on each side.
constexpr size_t kMaxRuns = kMaxSpansPerChart + 3;

// Joins each run to the one before it if `are_joined` says so. They are in order of their starts.
template <typename Predicate>
void JoinIf(std::vector<Run>& runs, Predicate are_joined) {
  size_t count = 0;
  for (const Run run : runs) {
    if (count == 0 || !are_joined(runs[count - 1], run)) {
      runs[count++] = run;
      continue;
    }
    Run& both = runs[count - 1];
    if (run.first == both.first) {
      both.tolerance_before = std::max(both.tolerance_before, run.tolerance_before);
    }
    if (run.last == both.last) {
      both.tolerance_after = std::max(both.tolerance_after, run.tolerance_after);
    } else if (run.last > both.last) {
      both.last = run.last;
      if (run.tolerance_after > Millis(0)) both.tolerance_after = run.tolerance_after;
    }
  }
  runs.resize(count);
}

// A run that is too short to show a cadence takes that of the run before it, or else after it.
void ShareTolerances(std::vector<Run>& runs) {
  Millis known{0};
  const auto share = [&](Millis& tolerance) {
    if (tolerance == Millis(0)) tolerance = known;
    known = tolerance;
  };
  for (Run& run : runs) {
    share(run.tolerance_before);
    share(run.tolerance_after);
  }
  for (Run& run : std::views::reverse(runs)) {
    share(run.tolerance_after);
    share(run.tolerance_before);
  }
}

}  // namespace

void Runs::Add(Run run) {
  if (cut_ && run.first > *cut_) return;
  runs_.push_back(run);
  if (runs_.size() >= 2 * kMaxRuns) Join();
}

const std::vector<Run>& Runs::Joined() {
  Join();
  return runs_;
}

void Runs::Join() {
  std::ranges::sort(runs_, {}, &Run::first);
  JoinIf(runs_, [](const Run& a, const Run& b) { return b.first <= a.last; });
  ShareTolerances(runs_);
  JoinIf(runs_, [](const Run& a, const Run& b) {
    return b.first - a.last <= std::max({a.tolerance_after, b.tolerance_before, Millis(1)});
  });

  const auto later =
      std::ranges::find_if(runs_, [&](const Run& run) { return run.first > range_.before; });
  if (later != runs_.end()) runs_.erase(later + 1, runs_.end());
  const auto inside =
      std::ranges::find_if(runs_, [&](const Run& run) { return run.last > range_.after; });
  if (inside != runs_.begin()) runs_.erase(runs_.begin(), inside - 1);

  if (runs_.size() <= kMaxRuns) return;
  runs_.resize(kMaxRuns);
  cut_ = std::min(runs_.back().last, cut_.value_or(kAllTime.before));
}

}  // namespace gapless::coverage
