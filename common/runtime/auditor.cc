#include "common/runtime/auditor.h"

#include <atomic>
#include <optional>

#include "common/base/clock.h"
#include "common/base/periodic.h"
#include "common/runtime/store_runner.h"
#include "common/scrub/scrubber.h"
#include "common/seals/notary.h"
#include "common/seals/sweep.h"

namespace gapless::runtime {
namespace {

constexpr Millis kAuditPause = std::chrono::seconds(1);
constexpr Millis kSweepPause = std::chrono::minutes(10);
constexpr Millis kLastSealingTime{500};

// For each part of its time that it works, it rests for this many: 25% and 5% of a core.
constexpr int kNotaryRest = 3;
constexpr int kScrubRest = 19;
constexpr Millis kShortestWork{10};
// A step that has waited for the disk or a peer has not used the core for that long.
constexpr Millis kLongestRest = std::chrono::seconds(2);

}  // namespace

class Auditor::Work {
 public:
  Work(StoreRunner& runner, verify::Peers& peers, const ServiceOptions& options)
      : runner_(runner),
        makes_seals_(options.kind == ServiceKind::kChild && !options.read_only),
        notary_(runner.store()) {
    if (options.read_only) return;
    sealing_.emplace(kAuditPause, [this] { Seal(); });
    if (options.scrub_interval == Millis(0) || options.replication.destination != nullptr) return;
    scrubber_.emplace(
        runner.store(), peers,
        scrub::ScrubOptions{
            .interval = options.scrub_interval,
            .wall_clock = WallNow,
            .retention = [&runner] { return runner.housekeeper().limits().past_retention(); },
            .pace = [this] { return Rest(kScrubRest, scrub_rested_); },
            .is_cancelled = [this] { return is_stopping_.load(); }});
    scrubbing_.emplace(kAuditPause, [this] { Scrub(); });
  }

  void Stop() {
    {
      const MutexLock lock(mutex_);
      if (is_stopping_.exchange(true)) return;
    }
    stopping_.NotifyAll();
    scrubbing_.reset();
    sealing_.reset();
    if (!makes_seals_) return;
    const Instant deadline = MonotonicNow() + kLastSealingTime;
    // The next run does what is left.
    notary_.SealAll(WallNow(), [&] { return MonotonicNow() < deadline; }).IgnoreError();
  }

  scrub::ScrubStats scrub_stats() const {
    return scrubber_ ? scrubber_->stats() : scrub::ScrubStats();
  }

 private:
  // What fails is tried again, and its cause shows in the store's stats.
  void Seal() {
    const Instant now = MonotonicNow();
    const Retention retention = runner_.housekeeper().limits().in_force.retention;
    if (makes_seals_) {
      Instant rested = now;
      notary_.Tick(WallNow(), now, retention, [&] { return Rest(kNotaryRest, rested); })
          .IgnoreError();
    }
    if (now >= next_sweep_ && seals::SweepSeals(runner_.store(), retention).ok()) {
      next_sweep_ = now + kSweepPause;
    }
  }

  void Scrub() {
    scrub_rested_ = MonotonicNow();
    while (Rest(kScrubRest, scrub_rested_) && scrubber_.value().Step(MonotonicNow())) continue;
  }

  // Returns whether to go on. `rested` is the end of the last rest.
  bool Rest(int factor, Instant& rested) {
    const Instant now = MonotonicNow();
    if (now - rested < kShortestWork) return !is_stopping_;
    const Instant end = now + std::min<Instant::duration>(factor * (now - rested), kLongestRest);
    const MutexLock lock(mutex_);
    while (!is_stopping_ && stopping_.WaitUntil(mutex_, end)) continue;
    rested = MonotonicNow();
    return !is_stopping_;
  }

  StoreRunner& runner_;
  const bool makes_seals_;
  seals::Notary notary_;
  Instant next_sweep_;
  std::optional<scrub::Scrubber> scrubber_;
  Instant scrub_rested_;

  Mutex mutex_;
  CondVar stopping_;
  std::atomic<bool> is_stopping_ = false;
  std::optional<Periodic> sealing_;
  std::optional<Periodic> scrubbing_;
};

Auditor::Auditor(StoreRunner& runner, verify::Peers& peers, const ServiceOptions& options)
    : work_(std::make_unique<Work>(runner, peers, options)) {}

Auditor::~Auditor() { Stop(); }

void Auditor::Stop() { work_->Stop(); }

scrub::ScrubStats Auditor::scrub_stats() const { return work_->scrub_stats(); }

}  // namespace gapless::runtime
