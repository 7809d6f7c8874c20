#include "common/runtime/store_runner.h"

#include <random>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/runtime/thread_pool.h"

namespace gapless::runtime {
namespace {

constexpr Millis kHousekeepingPause = std::chrono::seconds(1);
// A third of what a stop may take.
constexpr Millis kTidyingTime{1500};

// About 60,000 parts. A catch-up of more loads each twice: to announce it, and to answer.
constexpr size_t kCacheBytes = size_t{48} << 20;
constexpr Millis kProgressPause = std::chrono::seconds(5);

// Logs the start of each stage, and its progress every few seconds.
store::RebuildProgress ProgressLog() {
  return [last_stage = std::string(), next = Instant()](
             store::RebuildNeed need, std::string_view stage, double done) mutable {
    if (std::exchange(last_stage, stage) == stage && MonotonicNow() < next) return;
    next = MonotonicNow() + kProgressPause;
    LogInfo(need == store::RebuildNeed::kMigration ? "migrating the store to format 2"
                                                   : "repairing the store",
            {{"stage", stage}, {"percent", static_cast<int64_t>(100 * done)}});
  };
}

uint64_t RandomId() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

void Warn(std::string_view message, std::string_view child, std::string_view detail) {
  LogWarn(message, {{"child", child}, {"reason", detail}});
}

maintenance::HousekeepingOptions HousekeepingOf(const ServiceOptions& options) {
  return {.retention = Retention(std::vector{options.retention}),
          .max_disk_bytes = options.max_disk_bytes,
          .warn = Warn,
          .spares_wanted = options.replication.destination != nullptr,
          .names_retention = options.names_retention,
          .names_rules = options.names_rules,
          .names_max_disk = options.names_max_disk};
}

}  // namespace

absl::StatusOr<std::unique_ptr<StoreRunner>> StoreRunner::Open(tables::Disk& disk,
                                                               const ServiceOptions& options) {
  disk.FitTo(maintenance::RememberedLimits::Resolve(disk, HousekeepingOf(options).asked())
                 .in_force.max_disk_bytes);
  GAPLESS_ASSIGN_OR_RETURN(
      auto store,
      store::Store::Open(disk, {.name = options.name,
                                .random = RandomId,
                                .wall_clock = WallNow,
                                .collects = options.kind == ServiceKind::kChild,
                                .cache = {.bytes = kCacheBytes},
                                .parallel_for = NewThreadPool(options.replication_threads() - 1),
                                .report_progress = ProgressLog()}));
  return std::unique_ptr<StoreRunner>(new StoreRunner(std::move(store), disk, options));
}

StoreRunner::StoreRunner(std::unique_ptr<store::Store> store, tables::Disk& disk,
                         const ServiceOptions& options)
    : store_(std::move(store)), housekeeper_(*store_, disk, HousekeepingOf(options)) {
  Tick();
  thread_ = std::make_unique<Periodic>(kHousekeepingPause, [this] { Tick(); });
  if (housekeeper_.limits().wanted.max_disk_bytes == 0) return;
  evictor_ = std::make_unique<Periodic>(kHousekeepingPause, [this] { housekeeper_.MakeRoom(); });
}

StoreRunner::~StoreRunner() {
  evictor_.reset();
  thread_.reset();
  const Instant deadline = MonotonicNow() + kTidyingTime;
  housekeeper_.Finish([&] { return MonotonicNow() >= deadline; });
}

bool StoreRunner::HasRoomFor(uint64_t bytes) {
  if (!housekeeper_.NeedsRoom()) return true;
  evictor_->Wake();
  return housekeeper_.MayBorrowRoom(bytes);
}

void StoreRunner::Tick() { housekeeper_.Tick(WallNow(), MonotonicNow()); }

}  // namespace gapless::runtime
