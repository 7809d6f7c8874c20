#include "common/scrub/scrubber.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/seals/check.h"
#include "common/verify/mending.h"

namespace gapless::scrub {
namespace {

constexpr Millis kFirstRetry = std::chrono::seconds(1);
constexpr Millis kLongestRetry = std::chrono::hours(1);

}  // namespace

ScrubStats Scrubber::stats() const {
  const MutexLock lock(mutex_);
  return stats_;
}

bool Scrubber::Step(Instant now) {
  const std::optional<Job> job = FindJob(now);
  if (!job) return false;
  const Time began = options_.wall_clock();
  const absl::Status status = Do(*job);
  if (absl::IsCancelled(status)) return false;

  Note& note = notes_[job->child];
  note.pause = std::clamp(2 * note.pause, kFirstRetry, kLongestRetry);
  note.next_try =
      now + std::clamp(options_.wall_clock() - began, Millis(0), kLongestRetry) + note.pause;
  if (status.ok() && job->flaws.empty()) note.pause = {};
  const bool has_failed = !status.ok() && !absl::IsNotFound(status);
  if (!std::exchange(note.has_failed, has_failed) && has_failed) {
    LogWarn("a scrub broke off, and will be tried again",
            {{"child", job->child}, {"reason", status}});
  }
  return true;
}

std::optional<Scrubber::Job> Scrubber::FindJob(Instant now) {
  const absl::StatusOr<store::ReadView> view = store_.Read();
  if (!view.ok()) return std::nullopt;
  const Time wall_clock = options_.wall_clock();
  maintenance::DropNotesOfRemoved(view->children(), notes_);
  std::optional<Job> recheck;
  std::optional<std::pair<Time, std::string>> longest_due;

  const MutexLock lock(mutex_);
  stats_.last_finished = stats_.next_due = std::nullopt;
  stats_.flaw_count = 0;
  stats_.flaws.clear();
  for (const auto& [name, child] : view->children()) {
    const store::ChildState& state = child.state();
    if (child.catalog().empty() && state.scrubbed == Time()) continue;
    const Note& note = notes_.try_emplace(name, Note{wall_clock}).first->second;
    // A clock that was ahead must not put the next scrub off.
    const bool was_scrubbed = state.scrubbed != Time() && state.scrubbed <= wall_clock;
    const Time due = was_scrubbed ? state.scrubbed + options_.interval
                                  : std::min(note.first_seen, wall_clock) +
                                        std::min(options_.interval, kFirstDelay);
    stats_.next_due = std::min(due, stats_.next_due.value_or(due));
    if (was_scrubbed) {
      stats_.last_finished =
          std::min(state.scrubbed, stats_.last_finished.value_or(state.scrubbed));
    }
    Job job{name};
    for (const auto& flaw : state.flawed) {
      if (++stats_.flaw_count <= kMaxListedFlaws) stats_.flaws.push_back({name, flaw.range});
      job.flaws.push_back(flaw.range);
    }

    const bool is_rested = now >= note.next_try;
    if (due <= wall_clock && (is_rested || !note.has_failed)) {
      longest_due = std::min({due, name}, longest_due.value_or(std::pair(due, name)));
    } else if (!job.flaws.empty() && is_rested) {
      recheck = std::move(job);
    }
  }
  if (!view->writable().ok()) return std::nullopt;
  // Each recheck pauses for longer, so they cannot crowd the scrubs out.
  return recheck || !longest_due ? recheck : Job{longest_due->second};
}

absl::Status Scrubber::Do(const Job& job) {
  const bool is_whole = job.flaws.empty();
  seals::CheckScope scope{
      .child = job.child, .reads_unsealed = is_whole, .retention = options_.retention()};
  for (const TimeRange range : is_whole ? std::vector{kAllTime} : job.flaws) {
    scope.range = range;
    // Flaws may have been joined across days that have none, or have lost their seal.
    IntervalMap<bool> remaining;
    const auto take = [&](const seals::Verdict& verdict) -> absl::Status {
      GAPLESS_ASSIGN_OR_RETURN(const bool remains, Mend(scope, verdict, is_whole));
      if (remains) remaining.Set(verdict.span, true);
      return absl::OkStatus();
    };
    GAPLESS_ASSIGN_OR_RETURN(const uint64_t samples,
                             seals::CheckSeals(store_, scope, options_.pace, take));
    {
      const MutexLock lock(mutex_);
      stats_.samples += samples;
    }
    GAPLESS_RETURN_IF_ERROR(
        maintenance::EditChild(store_, job.child, [&](store::ChildStore& child) {
          for (const TimeRange sound : remaining.Holes(range)) {
            if (child.state().flawed.Overlaps(sound)) child.EditState().flawed.Erase(sound);
          }
          if (is_whole) child.EditState().scrubbed = options_.wall_clock();
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Scrubber::Mend(const seals::CheckScope& scope, const seals::Verdict& first,
                                    bool is_whole_scrub) {
  bool remains = std::ranges::any_of(first.mismatches, &seals::Mismatch::is_marked_damaged);
  if (std::ranges::none_of(first.mismatches, &seals::Mismatch::is_flaw)) return remains;

  // A write, or a fault of this one read, may have caused it.
  std::vector<seals::Mismatch> missing;
  std::vector<seals::Mismatch> wrong;
  const auto confirm = [&](const seals::Verdict& second) {
    for (const seals::Mismatch& mismatch : second.mismatches) {
      if (!mismatch.is_flaw() || std::ranges::count(first.mismatches, mismatch) == 0) continue;
      (mismatch.kind == seals::Mismatch::Kind::kMissing ? missing : wrong).push_back(mismatch);
    }
    return absl::OkStatus();
  };
  const seals::CheckScope day{
      .child = scope.child, .range = first.span, .retention = scope.retention};
  GAPLESS_RETURN_IF_ERROR(seals::CheckSeals(store_, day, options_.pace, confirm).status());
  if (missing.empty() && wrong.empty()) return true;

  // To ask for the span again at each recheck would burden the child's link in vain.
  if (is_whole_scrub) {
    GAPLESS_RETURN_IF_ERROR(
        maintenance::EditChild(store_, scope.child, [&](store::ChildStore& child) {
          if (!child.state().closed.Holes(first.span).empty()) child.NoteFlawed(first.span);
          return absl::OkStatus();
        }));
    LogWarn("stored samples contradict their seal", {{"child", scope.child},
                                                     {"start", FormatTime(first.span.first())},
                                                     {"metrics_lacking_some", missing.size()},
                                                     {"metrics_with_wrong_ones", wrong.size()}});
    GAPLESS_RETURN_IF_ERROR(
        verify::WantAgain(store_, scope.child, missing, verify::Wanting::kAsDamaged));
    const MutexLock lock(mutex_);
    stats_.mismatches += missing.size() + wrong.size();
  }
  remains |= !missing.empty();
  for (const seals::Mismatch& mismatch : wrong) {
    GAPLESS_ASSIGN_OR_RETURN(
        const uint64_t corrected,
        verify::Correct(store_, peers_, scope.child, mismatch, options_.is_cancelled));
    remains |= corrected == 0;
    const MutexLock lock(mutex_);
    stats_.corrected_samples += corrected;
  }
  return remains;
}

}  // namespace gapless::scrub
