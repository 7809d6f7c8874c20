#include "common/store/expiry.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/model/status.h"
#include "common/store/evict.h"
#include "common/store/records.h"
#include "common/store/seal.h"
#include "common/store/upkeep.h"

namespace gapless {
namespace {

constexpr Millis kSaveInterval = std::chrono::minutes(1);
constexpr Millis kProbationWithoutRetention = std::chrono::hours(24);
// Data outlives the retention by this part of it at most.
constexpr int kStepsPerRetention = 8;
constexpr Millis kShortestStep = std::chrono::seconds(1);

std::string ClockKey() { return StateKey{.kind = RecordKind::kRetentionClock}.Encode(); }

absl::StatusOr<RetentionClock> ReadClock(Journal& journal, Time wall_clock) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, journal.staging.Get(Table::kState, ClockKey()));
  RetentionClock clock = DecodeRetentionClock(record.value_or("")).value_or(RetentionClock{});
  clock.trusted = std::max(clock.trusted, journal.retention_time);
  if (clock.trusted == Time()) clock.trusted = wall_clock;
  return clock;
}

Time RoundToStep(Time until, Millis retention) {
  const Millis step = std::clamp(retention / kStepsPerRetention, kShortestStep, kBucketLength);
  return std::max(kAllTime.after, Time(until.time_since_epoch() / step * step));
}

// How many of `samples`, spread evenly over `span`, lie in `range`. It rounds up.
uint64_t ShareIn(TimeRange range, TimeRange span, uint64_t samples) {
  if (!span.Overlaps(range)) return 0;
  const double share =
      std::chrono::duration<double>(span.Intersect(range).length()) / span.length();
  return static_cast<uint64_t>(std::ceil(share * static_cast<double>(samples)));
}

void DropEmptyCharts(Source& source, Revision defined_by) {
  std::vector<Chart*> empty;
  for (const auto& [id, chart] : source.catalog().charts()) {
    if (chart->extent.empty() && chart->last_change() <= defined_by) empty.push_back(chart);
  }
  for (Chart* chart : empty) source.DropChart(*chart, GapReason::kExpired);
}

}  // namespace

absl::Status Expiry::AdvanceClock(Time wall_clock, Instant now) {
  {
    GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store_.Begin());
    Journal& journal = transaction.journal();
    if (!clock_) {
      const auto saved = ReadClock(journal, wall_clock);
      if (!saved.ok()) transaction.NoteReadFailure(saved.status());
      GAPLESS_ASSIGN_OR_RETURN(clock_, saved);
      advanced_ = now;
    }
    const auto elapsed = std::chrono::duration_cast<Millis>(now - advanced_);
    advanced_ += elapsed;
    journal.retention_time = clock_->Advance(
        wall_clock, elapsed, retention_ > Millis(0) ? retention_ : kProbationWithoutRetention);
    // A reopened store may have gone back to before a sweep.
    if (std::exchange(generation_, transaction.generation()) != generation_) sweeps_.clear();
  }
  if (now < next_save_) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(SaveClock());
  next_save_ = now + kSaveInterval;
  return absl::OkStatus();
}

absl::Status Expiry::SaveClock() {
  if (!clock_) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  transaction.journal().staging.Put(Table::kState, ClockKey(), EncodeRetentionClock(*clock_));
  return transaction.Commit();
}

Time Expiry::Horizon(const Source& source) const {
  Time until = ExpiredUntil(source.journal().retention_time, retention_);
  for (const auto& [name, reader] : source.state().readers) {
    if (reader.needs_after < source.extent().before) until = std::min(until, reader.needs_after);
  }
  if (spares_wanted_) {
    for (const Chart* chart : source.pending_charts()) {
      const IntervalMap<Want>& wanted = chart->ledger().wanted();
      if (!wanted.empty()) until = std::min(until, wanted.front().range.after);
    }
  }
  return RoundToStep(until, retention_);
}

absl::Status Expiry::Step(Source& source, Sweep& sweep, Reclaimer& reclaimer) const {
  // A late write may have come since the last step, and a parent may lack it.
  if (const Time until = Horizon(source); until < sweep.until || sweep.last.is_done) {
    sweep.until = until;
    sweep.last = {};
  }
  const size_t head_samples = source.head().samples();
  GAPLESS_ASSIGN_OR_RETURN(sweep.last,
                           EvictStep(source, sweep.until, GapReason::kExpired, sweep.last));
  if (!sweep.last.keys.empty()) reclaimer.NoteDeleted(source.id(), sweep.last.keys);
  // The log still has what was sealed in order to expire.
  if (source.head().samples() < head_samples) BeginSealPass(source);
  if (sweep.last.is_done) {
    DropEmptyCharts(source, std::exchange(sweep.previous, source.journal().revision));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Expiry::Expire(Reclaimer& reclaimer) {
  std::vector<std::string> due;
  {
    GAPLESS_ASSIGN_OR_RETURN(const Transaction transaction, store_.Begin());
    for (const auto& [name, source] : transaction.sources()) {
      const Sweep& sweep = sweeps_.try_emplace(name, Sweep{.last{.is_done = true}}).first->second;
      if (!sweep.last.is_done || Horizon(*source) != sweep.until) due.push_back(name);
    }
    DropNotesOfRemoved(transaction.sources(), sweeps_);
  }
  // A tick may not get through them all.
  std::ranges::stable_sort(due, {}, [&](const std::string& child) { return sweeps_[child].until; });
  size_t steps = 0;
  for (const std::string& child : due) {
    Sweep& sweep = sweeps_[child];
    do {
      if (++steps > kMaxStepsPerTick) return false;
      GAPLESS_RETURN_IF_ERROR(EditSource(
          store_, child, [&](Source& source) { return Step(source, sweep, reclaimer); }));
      expired_samples_ += sweep.last.samples;
    } while (!sweep.last.is_done);
  }
  return true;
}

absl::StatusOr<Expiry::Outlook> Expiry::OutlookUnder(Millis retention) const {
  Outlook outlook;
  // Each child takes a turn of its own at the lock.
  for (std::string next;;) {
    GAPLESS_ASSIGN_OR_RETURN(const Transaction transaction, store_.Begin());
    const auto it = transaction.sources().lower_bound(next);
    if (it == transaction.sources().end()) return outlook;
    next = it->first + '\0';
    Source& source = *it->second;
    // What is spared for a parent now goes once that has it.
    const TimeRange doomed{
        kAllTime.after,
        RoundToStep(ExpiredUntil(source.journal().retention_time, retention), retention)};
    for (const auto& [id, chart] : source.catalog().charts()) {
      outlook.held += chart->sealed_samples + chart->head_samples;
      outlook.expiring += ShareIn(doomed, chart->head, chart->head_samples);
      // The sealed span starts at the last sample that has expired, and not at the next.
      if (chart->sealed.Intersect(doomed).length() <= kBucketLength) {
        GAPLESS_ASSIGN_OR_RETURN(const auto block, source.blocks(*chart).First(doomed));
        if (!block) continue;
      }
      outlook.expiring += ShareIn(doomed, chart->sealed, chart->sealed_samples);
    }
  }
}

bool Expiry::CouldFreeSpace() {
  const auto transaction = store_.Begin();
  return transaction.ok() && std::ranges::any_of(transaction->sources(), [&](const auto& entry) {
           const auto first = FirstBlock(*entry.second).value_or(std::nullopt);
           return first && first->last <= Horizon(*entry.second);
         });
}

}  // namespace gapless
