#include "common/maintenance/limit_guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/base/status.h"
#include "common/maintenance/cap_marks.h"

namespace gapless::maintenance {
namespace {

constexpr Millis kLimitReviewInterval = std::chrono::minutes(1);
constexpr Millis kLimitWarningInterval = std::chrono::hours(1);

RememberedLimits AfterTheWait(const RememberedLimits& limits) {
  RememberedLimits after{limits.wanted, {limits.wanted.retention, limits.in_force.max_disk_bytes}};
  if (after.is_waiting()) after.waited = kLimitDelay;
  return after;
}

}  // namespace

LimitGuard::LimitGuard(store::Store& store, tables::Disk& disk, const AskedLimits& asked,
                       Warning warn)
    : disk_(disk), warn_(std::move(warn)), limits_(RememberedLimits::Resolve(disk, asked)) {
  // Samples may come before the first tick.
  const absl::StatusOr<store::ReadView> view = store.Read();
  const auto is_empty = [](const auto& entry) { return entry.second.extent().empty(); };
  if (limits_.is_retention_unknown && view.ok() &&
      std::ranges::all_of(view->children(), is_empty)) {
    limits_ = {limits_.wanted, {limits_.wanted.retention, limits_.in_force.max_disk_bytes}};
    if (limits_.Save(disk).ok()) saved_ = limits_;
  }
}

RememberedLimits LimitGuard::limits() const {
  const MutexLock lock(mutex_);
  return limits_;
}

std::optional<PendingRemoval> LimitGuard::pending() const {
  const MutexLock lock(mutex_);
  if (!limits_.is_waiting()) return std::nullopt;
  return PendingRemoval{pending_.samples, pending_.bytes,
                        std::max(kLimitDelay - limits_.waited, Millis(0))};
}

void LimitGuard::Tick(Instant now, Expiry& expiry, DiskCap& cap) {
  RememberedLimits limits = this->limits();
  const auto elapsed = std::chrono::duration_cast<Millis>(now - ticked_.value_or(now));
  ticked_ = ticked_.value_or(now) + elapsed;
  if (limits.is_waiting() && limits.waited < kLimitDelay) {
    limits.waited += elapsed;
    if (limits.waited >= kLimitDelay) {
      warn_("the lowered --retention or --max-disk now takes effect", "", "");
      limits = AfterTheWait(limits);
    }
  }
  if (now < next_review_ && limits.in_force == this->limits().in_force) {
    const MutexLock lock(mutex_);
    limits_ = limits;
    return;
  }
  next_review_ = now + kLimitReviewInterval;
  if (limits.is_waiting() && limits.waited < kLimitDelay) Review(limits, expiry, cap);
  Adopt(limits, expiry).IgnoreError();  // The next review saves them.
}

void LimitGuard::Review(RememberedLimits& limits, Expiry& expiry, DiskCap& cap) {
  const absl::StatusOr<PendingRemoval> pending = Estimate(limits, expiry, cap);
  if (!pending.ok()) return;
  {
    const MutexLock lock(mutex_);
    pending_ = *pending;
  }
  // A store that has always had these limits.
  if (limits.is_retention_unknown && pending->samples == 0 &&
      limits.waited < kLimitReviewInterval) {
    limits = {limits.wanted, {limits.wanted.retention, limits.in_force.max_disk_bytes}};
  }
  if (!limits.is_waiting() || (warned_at_ && limits.waited < *warned_at_ + kLimitWarningInterval)) {
    return;
  }
  warned_at_ = limits.waited;
  const auto left = std::chrono::ceil<std::chrono::minutes>(kLimitDelay - limits.waited);
  warn_("--retention or --max-disk is lower than the store was written with, and waits", "",
        absl::StrCat("about ", pending->samples, " samples (", pending->bytes, " bytes) go after ",
                     absl::FormatDuration(absl::FromChrono(left)),
                     " more of running time. Restart with a higher value to keep them, or call "
                     "Purge to remove them now"));
}

absl::StatusOr<PendingRemoval> LimitGuard::Estimate(const RememberedLimits& limits, Expiry& expiry,
                                                    DiskCap& cap) const {
  GAPLESS_ASSIGN_OR_RETURN(const Expiry::Outlook outlook,
                           expiry.OutlookUnder(limits.wanted.retention));
  if (outlook.held == 0) return PendingRemoval{};
  const auto held = static_cast<double>(outlook.held);
  const auto used = static_cast<double>(cap.Measure());
  double share = limits.wanted.retention == limits.in_force.retention
                     ? 0
                     : static_cast<double>(outlook.expiring) / held;
  if (limits.wanted.max_disk_bytes != limits.in_force.max_disk_bytes) {
    share =
        std::max(share, 1 - static_cast<double>(CapMarks(limits.wanted.max_disk_bytes).low) / used);
  }
  return PendingRemoval{static_cast<uint64_t>(std::llround(share * held)),
                        static_cast<uint64_t>(std::llround(share * used))};
}

absl::Status LimitGuard::StopWaiting(Expiry& expiry) {
  return Adopt(AfterTheWait(limits()), expiry);
}

bool LimitGuard::is_cap_due() const { return limits().waited >= kLimitDelay; }

absl::Status LimitGuard::LowerCap(Expiry& expiry, DiskCap& cap) {
  const Limits wanted = limits().wanted;
  cap.set_cap(wanted.max_disk_bytes);
  return Adopt({wanted, wanted}, expiry);
}

absl::Status LimitGuard::Adopt(const RememberedLimits& limits, Expiry& expiry) {
  {
    const MutexLock lock(mutex_);
    limits_ = limits;
  }
  expiry.set_retention(limits.in_force.retention);
  if (saved_ == limits) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(limits.Save(disk_));
  saved_ = limits;
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
