#include "common/maintenance/housekeeper.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::maintenance {
namespace {

constexpr Millis kReserveCheckInterval = std::chrono::minutes(1);
// A recovery ends every stream, and a repair reads the whole store. While they do not last, the
// time between them doubles.
constexpr Millis kFirstRecoveryDelay = std::chrono::seconds(1);
constexpr Millis kMaxReopenDelay = std::chrono::seconds(8);
constexpr Millis kMaxRepairDelay = std::chrono::minutes(10);
constexpr Millis kLastingRecovery = std::chrono::minutes(1);

}  // namespace

Housekeeper::Housekeeper(store::Store& store, tables::Disk& disk, HousekeepingOptions options)
    : store_(store),
      disk_(disk),
      options_(std::move(options)),
      guard_(store, disk, options_.asked(),
             [this](auto message, auto child, auto detail) {
               // A store without samples follows the limits of another, which says the same.
               if (!options_.spares_wanted) Warn(message, child, detail);
             }),
      cap_(
          store, disk, limits().in_force.max_disk_bytes,
          [this] { return limits().in_force.retention; },
          std::bind_front(&Housekeeper::Warn, this)),
      expiry_(store, limits().in_force.retention, options_.spares_wanted),
      eraser_(store, /*keeps_samples=*/!options_.spares_wanted),
      sealer_(store),
      catalog_keeper_(store),
      reclaimer_(store),
      merger_(store, disk, cap_, std::bind_front(&Housekeeper::Warn, this)) {}

// A job that fails is tried again at the next tick, and its failure shows in the store's stats.
void Housekeeper::Tick(Time wall_clock, Instant now) {
  const MutexLock lock(tick_mutex_);
  Recover(now);
  expiry_.AdvanceClock(wall_clock, now).IgnoreError();
  if (!store_.stats().is_read_only) guard_.Tick(now, expiry_, cap_);
  free_bytes_ = static_cast<int64_t>(disk_.FreeBytes().value_or(-1));
  if (store_.stats().fault.ok()) {
    if (std::exchange(frees_space_, false)) expiry_.FreeSpace(reclaimer_).IgnoreError();
    Expire().IgnoreError();
    if (eraser_.Tick(now, /*at_once=*/false).value_or(false)) eraser_.CleanFiles().IgnoreError();
    reclaimer_.Tick(now).IgnoreError();
    sealer_.Tick(now).IgnoreError();
    catalog_keeper_.Tick(now).IgnoreError();
    merger_.Tick().IgnoreError();
    ExpireArchives();
    if (limits().wanted.retention.shortest() > Millis(0) && now >= next_reserve_check_) {
      disk_.KeepReserve();
      next_reserve_check_ = now + kReserveCheckInterval;
    }
  }
  cap_.Tick(now);
}

absl::StatusOr<bool> Housekeeper::Expire() {
  GAPLESS_ASSIGN_OR_RETURN(const bool is_done, expiry_.Expire(reclaimer_));
  if (!is_done || !guard_.is_cap_due()) return is_done;
  // Expired data must be off the disk before the cap judges what else has to go.
  GAPLESS_RETURN_IF_ERROR(reclaimer_.Reclaim());
  GAPLESS_RETURN_IF_ERROR(guard_.LowerCap(expiry_, cap_));
  return true;
}

void Housekeeper::ExpireArchives() {
  if (merger_.is_busy()) return;
  const Millis retention = limits().in_force.retention.longest();
  Time until;
  if (const auto view = store_.Read(); view.ok()) {
    until = ExpiredUntil(view->store_state().retention_time, std::max(retention, kLimitDelay));
  }
  if (retention != Millis(0) && disk_.RemoveArchives(until)) {
    Warn("the files that a repair had replaced have outlived --retention, and were removed", "",
         "");
  }
}

void Housekeeper::Recover(Instant now) {
  Report(store_.stats());
  store_.SetAsideBadBlocks();
  const store::StoreStats stats = store_.stats();
  Report(stats);
  if (stats.fault.ok() && stats.damage.ok()) {
    if (now - last_recovery_ >= kLastingRecovery) recovery_delay_ = Millis(0);
    return;
  }
  const Millis max_delay = stats.damage.ok() ? kMaxReopenDelay : kMaxRepairDelay;
  if (now < last_recovery_ + std::min(recovery_delay_, max_delay)) return;
  const bool frees_space = stats.damage.ok() && expiry_.CouldFreeSpace();
  if (!stats.damage.ok() || frees_space) disk_.ReleaseReserve();
  next_reserve_check_ = now + kReserveCheckInterval;
  if (!store_.Recover()) return;
  frees_space_ = frees_space;
  last_recovery_ = now;
  recovery_delay_ = std::clamp(2 * recovery_delay_, kFirstRecoveryDelay, max_delay);
  Report(store_.stats());
}

void Housekeeper::Report(const store::StoreStats& stats) {
  if (std::exchange(reported_damage_, stats.damage).ok() && !stats.damage.ok()) {
    Warn("a data file is damaged", "", MessageOf(stats.damage));
  }
  if (std::exchange(reported_repairs_, stats.repairs.count) != stats.repairs.count) {
    Warn("the store was repaired after damage", "", stats.repairs.last);
  }
  if (std::exchange(reported_fault_, stats.fault).ok() != stats.fault.ok() && !stats.is_read_only) {
    Warn(stats.fault.ok() ? "the store can be written again" : "the store cannot be written", "",
         MessageOf(stats.fault));
  }
}

void Housekeeper::Warn(std::string_view message, std::string_view child,
                       std::string_view detail) const {
  if (options_.warn) options_.warn(message, child, detail);
}

void Housekeeper::MakeRoom() { cap_.MakeRoom(); }

absl::StatusOr<uint64_t> Housekeeper::Purge(const std::function<bool()>& is_cancelled) {
  const auto removed = [&] {
    const HousekeepingStats now = stats();
    return now.expired_samples + now.evicted_samples;
  };
  uint64_t before = 0;
  {
    const MutexLock lock(tick_mutex_);
    GAPLESS_RETURN_IF_ERROR(store_.stats().fault);
    before = removed();
    GAPLESS_RETURN_IF_ERROR(guard_.StopWaiting(expiry_));
    for (bool is_done = false; !is_done;) {
      if (is_cancelled()) return absl::CancelledError("the removal goes on in the background");
      GAPLESS_ASSIGN_OR_RETURN(is_done, Expire());
    }
    GAPLESS_RETURN_IF_ERROR(reclaimer_.Reclaim());
  }
  cap_.MakeRoom();
  cap_.Measure();
  return removed() - before;
}

absl::Status Housekeeper::Erase(const std::function<bool()>& is_cancelled) {
  const MutexLock lock(tick_mutex_);
  for (bool is_done = false; !is_done;) {
    if (is_cancelled()) return absl::CancelledError("the deletion goes on in the background");
    GAPLESS_ASSIGN_OR_RETURN(is_done, eraser_.Tick(Instant(), /*at_once=*/true));
  }
  return absl::OkStatus();
}

// What is left undone is still in the log.
void Housekeeper::Finish(const std::function<bool()>& is_late) {
  const MutexLock lock(tick_mutex_);
  disk_.ReleaseReserve();
  if (expiry_.SaveClock().ok() && sealer_.SealAll(is_late).ok()) {
    reclaimer_.Tidy(is_late).IgnoreError();
  }
  cap_.Measure();
}

HousekeepingStats Housekeeper::stats() const {
  const int64_t free_bytes = free_bytes_;
  return {cap_.used_bytes(),
          ABSL_TS_UNCHECKED_READ(expiry_).expired_samples(),  // Both are atomic.
          cap_.evicted_samples(),
          ABSL_TS_UNCHECKED_READ(eraser_).erased_samples(),
          cap_.seconds_until_loss(),
          free_bytes < 0 ? std::nullopt : std::optional<uint64_t>(free_bytes),
          limits(),
          store_.stats().is_read_only ? std::nullopt : guard_.pending()};
}

}  // namespace gapless::maintenance
