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
constexpr size_t kPeekedBlocks = 64;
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

// All series move in the steps of the shortest retention, so that one sweep serves them all.
store::Cutoff CutoffOf(const store::ChildStore& child, const Retention& retention,
                       Time needed_after) {
  const auto until = [now = child.store_state().retention_time, step = retention.shortest(),
                      needed_after](Millis kept) {
    return RoundToStep(std::min(ExpiredUntil(now, kept), needed_after), step);
  };
  return {until(retention.longest()), until(retention.shortest()),
          [&child, &retention, until](const store::Part& part, const Labels& dimension) {
            return until(retention.Of(child.name(), part.chart().labels, dimension));
          }};
}

// Sums `count` over the parts that hold samples in their child's `range_of`. Of a great many it
// reads only some, and then gives at least 1.
absl::StatusOr<uint64_t> EstimateSum(
    store::Store& store, absl::FunctionRef<TimeRange(const store::ChildStore&)> range_of,
    absl::FunctionRef<absl::StatusOr<uint64_t>(const store::ChildStore&, const store::Part&)>
        count) {
  constexpr size_t kMaxReadParts = 8192;
  uint64_t sum = 0;
  size_t stride = 1;
  absl::Status status;
  store::PartCursor cursor({.filter = store::NoPart});
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part != nullptr) {
      const absl::StatusOr<uint64_t> own = count(child, *part);
      status = own.status();
      sum += stride * own.value_or(0);
      return status.ok() ? store::PartCursor::Step::kNext : store::PartCursor::Step::kStop;
    }
    const TimeRange range = range_of(child);
    const store::PartSet all = child.catalog().Select(
        [&](const store::Summary& parts) { return parts.held.Overlaps(range); });
    stride = all.size() / kMaxReadParts + 1;
    store::PartSet some;
    size_t place = 0;
    for (const auto& [page, mask] : all.pages()) {
      if (place++ % stride == 0) some.Add(page, mask);
    }
    cursor.Detour(std::move(some));
    sum += stride > 1 ? 1 : 0;
    return store::PartCursor::Step::kNext;
  };
  GAPLESS_RETURN_IF_ERROR(cursor.Walk(store, visit));
  GAPLESS_RETURN_IF_ERROR(status);
  return sum;
}

// As if the part's series had samples at one steady rate, for as long as each is held.
absl::StatusOr<uint64_t> CountExpiring(const store::ChildStore& child, const store::Part& part,
                                       const store::Cutoff& cutoff) {
  if (!part.held().Overlaps({kAllTime.after, cutoff.latest})) return 0;
  // The sealed span starts at the last sample that has expired, and not at the next.
  GAPLESS_ASSIGN_OR_RETURN(const auto first, child.blocks().First(part, kAllTime));
  const TimeRange sealed{first ? first->range().after : part.sealed().before, part.sealed().before};
  double sum = 0;
  for (const auto& [span, samples] :
       {std::pair<TimeRange, uint64_t>(part.head(), part.head_samples()),
        {sealed, part.sealed_samples()}}) {
    Millis held{0};
    Millis doomed{0};
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      const bool is_thinned = (part.thinning().dimensions & MaskOf(i)) != 0;
      const TimeRange own =
          span.Intersect({is_thinned ? part.thinning().until : kAllTime.after, kAllTime.before});
      held += own.length();
      doomed += own.Intersect({kAllTime.after, cutoff.of_series(part, part.dimensions()[i].labels)})
                    .length();
    }
    if (held > Millis(0))
      sum += static_cast<double>(samples) * static_cast<double>(doomed.count()) /
             static_cast<double>(held.count());
  }
  return static_cast<uint64_t>(std::ceil(sum));
}

}  // namespace

absl::StatusOr<Time> LatestTrustedTime(const store::ReadView& view) {
  GAPLESS_ASSIGN_OR_RETURN(const RetentionClock clock, ReadClock(view, Time()));
  return clock.trusted;
}

absl::Status Expiry::AdvanceClock(Time wall_clock, Instant now) {
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    if (!clock_) {
      GAPLESS_ASSIGN_OR_RETURN(clock_, ReadClock(transaction, wall_clock));
      advanced_ = now;
    }
    const auto elapsed = std::chrono::duration_cast<Millis>(now - advanced_);
    advanced_ += elapsed;
    const Millis probation =
        retention_.usual() > Millis(0) ? retention_.usual() : kProbationWithoutRetention;
    transaction.SetRetentionTime(clock_->Advance(wall_clock, elapsed, probation));
    // A reopened store may have gone back to before a sweep.
    if (events_->Take(store::Event::kReloaded)) sweeps_.clear();
  }
  if (now < next_save_) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(SaveClock(/*may_wait=*/now < next_save_ + kSaveInterval));
  next_save_ = now + kSaveInterval;
  return absl::OkStatus();
}

absl::Status Expiry::SaveClock(bool may_wait) {
  if (!clock_) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  transaction.SaveRetentionClock(EncodeClock(*clock_), may_wait);
  return transaction.Commit();
}

void Expiry::set_retention(const Retention& retention) {
  // A rule may change, and leave the horizon where it was.
  if (std::exchange(retention_, retention) == retention) return;
  for (auto& [name, sweep] : sweeps_) sweep.last = {};
}

Time Expiry::NeededAfter(const store::ChildStore& child) const {
  if (child.state().undated) return kAllTime.after;
  Time after = kAllTime.before;
  for (const auto& [name, subscriber] : child.state().subscribers) {
    if (subscriber.needs_after < child.extent().before) {
      after = std::min(after, subscriber.needs_after);
    }
  }
  return spares_wanted_ ? std::min(after, child.catalog().pending_after().value_or(after)) : after;
}

Time Expiry::Horizon(const store::ChildStore& child) const {
  return CutoffOf(child, retention_, NeededAfter(child)).latest;
}

absl::Status Expiry::Step(store::ChildStore& child, Sweep& sweep, Reclaimer& reclaimer) const {
  // A late write may have come since the last step, and a parent may lack it.
  if (const Time until = Horizon(child);
      until < sweep.until || sweep.last.is_done || sweep.last.resume == PartId{}) {
    sweep.until = until;
    sweep.last = {};
  }
  const store::Cutoff cutoff = CutoffOf(child, retention_, sweep.until);
  GAPLESS_ASSIGN_OR_RETURN(sweep.last, child.Evict(cutoff, GapReason::kExpired,
                                                   {.unused_since = sweep.previous}, sweep.last));
  if (!sweep.last.keys.empty()) reclaimer.NoteDeleted(child.id(), sweep.last.keys);
  if (sweep.last.is_done) sweep.previous = child.store_state().revision;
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

absl::StatusOr<Expiry::Outlook> Expiry::OutlookUnder(const Retention& retention) const {
  // What is spared for a parent now goes once the parent has it.
  const auto cutoff_of = [&](const store::ChildStore& child) {
    return CutoffOf(child, retention, kAllTime.before);
  };
  Outlook outlook;
  GAPLESS_ASSIGN_OR_RETURN(outlook.held,
                           EstimateSum(
                               store_, [](const store::ChildStore& /*child*/) { return kAllTime; },
                               [](const store::ChildStore& /*child*/, const store::Part& part) {
                                 return part.sealed_samples() + part.head_samples();
                               }));
  GAPLESS_ASSIGN_OR_RETURN(outlook.expiring,
                           EstimateSum(
                               store_,
                               [&](const store::ChildStore& child) {
                                 return TimeRange{kAllTime.after, cutoff_of(child).latest};
                               },
                               [&](const store::ChildStore& child, const store::Part& part) {
                                 return CountExpiring(child, part, cutoff_of(child));
                               }));
  return outlook;
}

bool Expiry::CouldFreeSpace() {
  const auto view = store_.Read();
  return view.ok() && std::ranges::any_of(view->children(), [&](const auto& entry) {
           const auto first = entry.second.blocks().Peek(kAllTime.first(), kPeekedBlocks);
           return first.ok() && std::ranges::any_of(first->blocks, [&](const auto& block) {
                    return block.first.before <= Horizon(entry.second);
                  });
         });
}

absl::Status Expiry::FreeSpace(Reclaimer& reclaimer) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<std::string> children, ChildNames(store_));
  for (const std::string& name : children) {
    for (store::Eviction step; !step.is_done; expired_samples_ += step.samples) {
      GAPLESS_RETURN_IF_ERROR(EditChild(store_, name, [&](store::ChildStore& child) {
        GAPLESS_ASSIGN_OR_RETURN(
            step, child.Evict(CutoffOf(child, retention_, NeededAfter(child)), GapReason::kExpired,
                              {.spares_cut_blocks = true}, step));
        if (!step.keys.empty()) reclaimer.NoteDeleted(child.id(), step.keys);
        return absl::OkStatus();
      }));
    }
  }
  return reclaimer.Reclaim();
}

}  // namespace gapless::maintenance
