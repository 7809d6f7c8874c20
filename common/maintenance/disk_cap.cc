#include "common/maintenance/disk_cap.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/maintenance/reclaimer.h"
#include "common/maintenance/steps.h"

namespace gapless::maintenance {
namespace {

// The log is about as large as the heads, and only sealing frees it.
constexpr uint64_t kHeadsPerCap = 16;
// A write is in the write-ahead log and in a table at once, and keys take more than their bytes.
constexpr uint64_t kDiskBytesPerWritten = 3;
// Live rows go on while room is made, on a small part of the headroom that no backlog may take.
constexpr uint64_t kLoansPerHeadroom = 16;
constexpr uint64_t kWritesPerLoan = 16;
// A large directory takes longer to list.
constexpr uint64_t kListedBytesPerSecond = uint64_t{128} << 20;
constexpr uint64_t kMaxMeasureSeconds = 30;

uint64_t Less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

DiskCap::DiskCap(store::Store& store, tables::Disk& disk, uint64_t cap,
                 std::function<Retention()> retention, Warning warn)
    : store_(store),
      disk_(disk),
      cap_(cap),
      retention_(std::move(retention)),
      warn_(std::move(warn)) {}

void DiskCap::set_cap(uint64_t cap) {
  if (cap_.exchange(cap) != cap) safe_until_written_ = 0;
}

uint64_t DiskCap::Measure() {
  const uint64_t written = store_.stats().written_bytes;
  const uint64_t used = used_bytes_ = disk_.UsedBytes();
  safe_until_written_ = written + Less(marks().high, used) / kDiskBytesPerWritten;
  return used;
}

bool DiskCap::MayBeOver(const store::StoreStats& stats) const {
  return stats.written_bytes >= safe_until_written_;
}

bool DiskCap::HasLargeHead(const store::StoreStats& stats) const {
  return stats.head_bytes > cap_ / kHeadsPerCap;
}

std::optional<double> DiskCap::seconds_until_loss() const {
  const double seconds = seconds_until_loss_;
  return seconds < 0 ? std::nullopt : std::optional(seconds);
}

bool DiskCap::NeedsRoom() const {
  if (cap_ == 0 || is_stuck_) return false;
  const store::StoreStats stats = store_.stats();
  return stats.fault.ok() && (is_making_room_ || MayBeOver(stats) || HasLargeHead(stats));
}

bool DiskCap::MayBorrow(uint64_t bytes) {
  const uint64_t allowance = (cap_ - marks().high) / kLoansPerHeadroom;
  if (bytes > allowance / kWritesPerLoan || borrowed_bytes_ + bytes > allowance) return false;
  borrowed_bytes_ += bytes;
  return true;
}

void DiskCap::MakeRoom() {
  if (!NeedsRoom()) return;
  const MutexLock lock(mutex_);
  is_making_room_ = true;
  if (const absl::Status status = Enforce(); !status.ok()) {
    // A flush that fails is no fault of the store until a write fails too. So writers must not
    // wait for this room, or the store would stand still and seem well.
    is_stuck_ = true;
    warn_("cannot make room under --max-disk", "", MessageOf(status));
  }
  is_making_room_ = false;
  borrowed_bytes_ = 0;
}

void DiskCap::Tick(Instant now) {
  {
    const MutexLock lock(mutex_);
    is_stuck_ = false;
    if (now < next_measure_) return;
    next_measure_ =
        now + std::chrono::seconds(std::min(Measure() / kListedBytesPerSecond, kMaxMeasureSeconds));
  }
  if (cap_ == 0) return;
  MakeRoom();
  if (const auto view = store_.Read(); view.ok()) {
    seconds_until_loss_ = SecondsUntilLoss(view->children(), marks().low).value_or(-1);
  }
}

absl::Status DiskCap::Enforce() {
  GAPLESS_RETURN_IF_ERROR(EvictIfOver());
  return HasLargeHead(store_.stats()) ? SealLargestHead() : absl::OkStatus();
}

absl::Status DiskCap::EvictIfOver() {
  const store::StoreStats stats = store_.stats();
  if (is_stuck_ || !MayBeOver(stats)) return absl::OkStatus();
  // The headroom is for one large write. So the last one must not still await its flush and its
  // compaction, which need its size again.
  const uint64_t unsettled =
      stats.written_bytes - std::exchange(checked_written_, stats.written_bytes);
  if (Measure() + std::min(unsettled, CapMarks::kMinHeadroomBytes) <= marks().high)
    return absl::OkStatus();
  const bool is_over = used_bytes_ > marks().high;
  // The write-ahead log and the sealed part of the store's own log cost no data.
  GAPLESS_RETURN_IF_ERROR(ReclaimState(store_));
  if (!is_over && Measure() <= marks().high) return absl::OkStatus();

  // Stopping just under the high mark would bring the next write here again.
  while (Measure() > marks().low + (marks().high - marks().low) / 2) {
    const uint64_t used = used_bytes_;
    std::vector<EvictionQuota> quotas;
    {
      GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
      quotas = PlanQuotas(view, Less(used, marks().low));
    }
    const uint64_t evicted = evicted_samples_;
    for (const EvictionQuota& quota : quotas) {
      tables::KeyRange garbage{.table = tables::Table::kBlocks};
      GAPLESS_RETURN_IF_ERROR(Collect(quota, garbage));
      GAPLESS_RETURN_IF_ERROR(store_.Reclaim(garbage));
    }
    GAPLESS_RETURN_IF_ERROR(store_.Reclaim(tables::KeyRange::All(tables::Table::kState)));
    // A backup under way keeps deleted files, and more eviction would not change that.
    if (evicted_samples_ > evicted && Measure() < used) continue;
    is_stuck_ = Measure() > marks().high;
    if (used_bytes_ > cap_) {
      warn_("the data directory is over --max-disk, and removing samples does not help", "",
            absl::StrCat(used_bytes_.load(), " bytes"));
    }
    break;
  }
  return absl::OkStatus();
}

absl::Status DiskCap::SealLargestHead() {
  std::string child;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    const auto largest = std::ranges::max_element(
        view.children(), {}, [](const auto& entry) { return entry.second.head().bytes(); });
    if (largest == view.children().end()) return absl::OkStatus();
    child = largest->first;
  }
  for (bool has_ended = false; !has_ended;) {
    GAPLESS_ASSIGN_OR_RETURN(has_ended, SealStep(store_, child));
    // A whole pass, on top of the write before it, can outgrow the headroom.
    GAPLESS_RETURN_IF_ERROR(EvictIfOver());
  }
  return absl::OkStatus();
}

absl::Status DiskCap::Collect(const EvictionQuota& quota, tables::KeyRange& garbage) {
  const Retention retention = retention_();
  std::optional<store::Cutoff> removed;
  // Estimates are rough, and the next round makes up for a small shortfall.
  for (uint64_t freed = 0; freed < quota.bytes - quota.bytes / 4;) {
    std::optional<store::Cutoff> until;
    bool has_head = false;
    GAPLESS_RETURN_IF_ERROR(EditChild(store_, quota.child, [&](store::ChildStore& child) {
      has_head = child.head().samples() > 0;
      GAPLESS_ASSIGN_OR_RETURN(until, PlanCut(child, retention, quota.bytes - freed));
      return absl::OkStatus();
    }));
    if (!until && has_head) {
      GAPLESS_RETURN_IF_ERROR(SealStep(store_, quota.child).status());
      continue;
    }
    if (!until ||
        (removed && until->latest <= removed->latest && until->earliest <= removed->earliest))
      break;

    for (store::Eviction step; !step.is_done;) {
      GAPLESS_RETURN_IF_ERROR(EditChild(store_, quota.child, [&](store::ChildStore& child) {
        GAPLESS_ASSIGN_OR_RETURN(step, child.Evict(*until, GapReason::kEvicted, {}, step));
        return absl::OkStatus();
      }));
      freed += step.bytes;
      evicted_samples_ += step.samples;
      garbage = garbage.Hull(step.keys);
      // A block that is cut is written again before its old copy goes.
      if (MayBeOver(store_.stats()) && Measure() > marks().high + (cap_ - marks().high) / 4) {
        GAPLESS_RETURN_IF_ERROR(
            store_.Reclaim(std::exchange(garbage, {.table = tables::Table::kBlocks})));
      }
    }
    removed = until;
  }
  if (removed) {
    warn_("--max-disk is reached, so the oldest samples were removed", quota.child,
          "up to " + FormatTime(removed->latest));
  }
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
