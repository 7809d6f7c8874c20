#include "common/maintenance/expiry.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/store/part_cursor.h"
#include "gapless/store/v1/records.pb.h"

namespace gapless::maintenance {
namespace {

constexpr Millis kSaveInterval = std::chrono::minutes(1);
constexpr Millis kProbationWithoutRetention = std::chrono::hours(24);
// Data outlives the retention by this part of it at most.
constexpr int kStepsPerRetention = 8;
constexpr Millis kShortestStep = std::chrono::seconds(1);

std::string EncodeClock(const RetentionClock& clock) {
  store::v1::RetentionClock record;
  record.set_trusted(ToUnixMillis(clock.trusted));
  record.set_doubted_millis(clock.doubted.count());
  record.set_lead_millis(clock.lead.count());
  return record.SerializeAsString();
}

RetentionClock DecodeClock(const std::string& bytes) {
  store::v1::RetentionClock record;
  if (!record.ParseFromString(bytes)) return {};
  return {FromUnixMillis(record.trusted()), Millis(record.doubted_millis()),
          Millis(record.lead_millis())};
}

absl::StatusOr<RetentionClock> ReadClock(const store::ReadView& view, Time wall_clock) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string record, view.ReadRetentionClock());
  RetentionClock clock = DecodeClock(record);
  clock.trusted = std::max(clock.trusted, view.store_state().retention_time);
  if (clock.trusted == Time()) clock.trusted = wall_clock;
  return clock;
}

Time RoundToStep(Time until, Millis retention) {
  const Millis step =
      std::clamp(retention / kStepsPerRetention, kShortestStep, store::kBucketLength);
  return std::max(kAllTime.after, Time(until.time_since_epoch() / step * step));
}

// How many of `samples`, spread evenly over `span`, lie in `range`. It rounds up.
uint64_t ShareIn(TimeRange range, TimeRange span, uint64_t samples) {
  if (!span.Overlaps(range)) return 0;
  const double share =
      std::chrono::duration<double>(span.Intersect(range).length()) / span.length();
  return static_cast<uint64_t>(std::ceil(share * static_cast<double>(samples)));
}

void DropEmptyParts(store::ChildStore& child, Revision defined_by) {
  std::vector<store::Part*> empty;
  for (const auto& [id, part] : child.catalog().parts()) {
    if (part->extent().empty() && part->last_change() <= defined_by) empty.push_back(part);
  }
  for (store::Part* part : empty) child.DropPart(*part, GapReason::kExpired);
}

}  // namespace

absl::Status Expiry::AdvanceClock(Time wall_clock, Instant now) {
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    if (!clock_) {
      GAPLESS_ASSIGN_OR_RETURN(clock_, ReadClock(transaction, wall_clock));
      advanced_ = now;
    }
    const auto elapsed = std::chrono::duration_cast<Millis>(now - advanced_);
    advanced_ += elapsed;
    transaction.SetRetentionTime(clock_->Advance(
        wall_clock, elapsed, retention_ > Millis(0) ? retention_ : kProbationWithoutRetention));
    // A reopened store may have gone back to before a sweep.
    if (events_->Take(store::Event::kReloaded)) sweeps_.clear();
  }
  if (now < next_save_) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(SaveClock());
  next_save_ = now + kSaveInterval;
  return absl::OkStatus();
}

absl::Status Expiry::SaveClock() {
  if (!clock_) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  transaction.SaveRetentionClock(EncodeClock(*clock_));
  return transaction.Commit();
}

Time Expiry::Horizon(const store::ChildStore& child) const {
  Time until = store::ExpiredUntil(child.store_state().retention_time, retention_);
  for (const auto& [name, subscriber] : child.state().subscribers) {
    if (subscriber.needs_after < child.extent().before)
      until = std::min(until, subscriber.needs_after);
  }
  if (spares_wanted_) {
    for (const store::Part* part : child.pending_parts()) {
      const IntervalMap<Want>& wanted = part->ledger().wanted();
      if (!wanted.empty()) until = std::min(until, wanted.front().range.after);
    }
  }
  return RoundToStep(until, retention_);
}

absl::Status Expiry::Step(store::ChildStore& child, Sweep& sweep, Reclaimer& reclaimer) const {
  // A late write may have come since the last step, and a parent may lack it.
  if (const Time until = Horizon(child); until < sweep.until || sweep.last.is_done) {
    sweep.until = until;
    sweep.last = {};
  }
  GAPLESS_ASSIGN_OR_RETURN(sweep.last,
                           child.Evict(sweep.until, GapReason::kExpired, {}, sweep.last.resume));
  if (!sweep.last.keys.empty()) reclaimer.NoteDeleted(child.id(), sweep.last.keys);
  if (sweep.last.is_done) {
    DropEmptyParts(child, std::exchange(sweep.previous, child.store_state().revision));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Expiry::Expire(Reclaimer& reclaimer) {
  std::vector<std::string> due;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    for (const auto& [name, child_store] : view.children()) {
      const Sweep& sweep = sweeps_.try_emplace(name, Sweep{.last{.is_done = true}}).first->second;
      if (!sweep.last.is_done || Horizon(child_store) != sweep.until) due.push_back(name);
    }
    DropNotesOfRemoved(view.children(), sweeps_);
  }
  // A tick may not get through them all.
  std::ranges::stable_sort(due, {}, [&](const std::string& child) { return sweeps_[child].until; });
  size_t steps = 0;
  for (const std::string& child : due) {
    Sweep& sweep = sweeps_[child];
    do {
      if (++steps > kMaxStepsPerTick) return false;
      GAPLESS_RETURN_IF_ERROR(EditChild(store_, child, [&](store::ChildStore& child_store) {
        return Step(child_store, sweep, reclaimer);
      }));
      expired_samples_ += sweep.last.samples;
    } while (!sweep.last.is_done);
  }
  return true;
}

absl::StatusOr<Expiry::Outlook> Expiry::OutlookUnder(Millis retention) const {
  Outlook outlook;
  absl::Status status;
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part == nullptr) return store::PartCursor::Step::kNext;
    // What is spared for a parent now goes once the parent has it.
    const TimeRange doomed{
        kAllTime.after,
        RoundToStep(store::ExpiredUntil(child.store_state().retention_time, retention), retention)};
    outlook.held += part->sealed_samples() + part->head_samples();
    outlook.expiring += ShareIn(doomed, part->head(), part->head_samples());
    // The sealed span starts at the last sample that has expired, and not at the next.
    if (part->sealed().Intersect(doomed).length() <= store::kBucketLength) {
      const auto block = child.blocks().First(*part, doomed);
      status = block.status();
      if (!status.ok()) return store::PartCursor::Step::kStop;
      if (!*block) return store::PartCursor::Step::kNext;
    }
    outlook.expiring += ShareIn(doomed, part->sealed(), part->sealed_samples());
    return store::PartCursor::Step::kNext;
  };
  GAPLESS_RETURN_IF_ERROR(store::PartCursor().Walk(store_, visit));
  GAPLESS_RETURN_IF_ERROR(status);
  return outlook;
}

bool Expiry::CouldFreeSpace() {
  const auto view = store_.Read();
  return view.ok() && std::ranges::any_of(view->children(), [&](const auto& entry) {
           const auto first = entry.second.blocks().OldestEnd().value_or(std::nullopt);
           return first && *first <= Horizon(entry.second);
         });
}

}  // namespace gapless::maintenance
