#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/row_sink.h"
#include "child-svc/input/ticker.h"
#include "child-svc/scrape/target_monitor.h"
#include "child-svc/scrape/worker_pool.h"
#include "common/base/mutex.h"
#include "common/http/client/call_loop.h"

namespace gapless::child {

// Where the rows of targets go. No call may wait for the disk.
class ScrapeOutlet {
 public:
  virtual ~ScrapeOutlet() = default;

  // Returns the number by which the other calls name the target.
  virtual size_t AddTarget(const TargetSettings& target) = 0;
  // Each target that the configuration has, as far as discovery can tell, has now been added.
  virtual void NoteAllAdded() = 0;
  // If not, the target's scrape is skipped.
  virtual bool HasRoomFor(size_t target) = 0;
  virtual void AddRow(size_t target, const WriteBatch& row, RowWritten written) = 0;
  // `markers` ends the target's series. Another target may be about to take some of them over.
  virtual void RemoveTarget(size_t target, const WriteBatch& markers) = 0;
};

// Scrapes any number of targets. One thread keeps their schedules and makes all the calls, and a
// few workers turn the bodies into rows. Samples are stamped with the time at which their scrape
// was due.
class Scraper {
 public:
  // The bodies that are on their way, or wait for a worker, share this much.
  static constexpr uint64_t kMaxHeldBodyBytes = 128 * kMiB;

  // `ticks.interval` is not used. The references must outlive the scraper.
  Scraper(const Intake& intake, ScrapeOutlet& outlet, TickerOptions ticks);
  // Breaks off the calls under way, and records nothing for them.
  ~Scraper();

  // Returns at once. A target that keeps its job, and its URL or its labels, is the same target: it
  // keeps its schedule, its connection and its series, and ends a scrape under the old settings.
  // `is_complete` is false while discovery may still add to these.
  void SetTargets(std::vector<SharedSettings> targets, bool is_complete);

  // From any thread, in the order of SetTargets.
  std::vector<TargetStatus> targets() const;

 private:
  struct Target;
  struct Wanted {
    std::vector<SharedSettings> targets;
    bool is_complete = false;
  };

  void Run();
  bool TakeMail();
  void Apply(const Wanted& wanted);
  std::vector<Target*> Match(const std::vector<SharedSettings>& wanted);
  Target& Add(const SharedSettings& settings);
  void Remove(Target& target, Time now);
  void Advance(Target& target);
  void Adopt(Target& target);
  void BeginScrape(Target& target, Time stamp);
  void Record(Target& target, absl::StatusOr<http::HttpReply> reply);

  const Intake& intake_;
  ScrapeOutlet& outlet_;
  const TickerOptions ticks_;

  mutable Mutex mutex_;
  std::optional<Wanted> wanted_ ABSL_GUARDED_BY(mutex_);
  std::vector<Target*> recorded_ ABSL_GUARDED_BY(mutex_);  // Those that a worker is done with.
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::shared_ptr<TargetMonitor>> monitors_ ABSL_GUARDED_BY(mutex_);

  // These belong to the thread.
  http::CallLoop calls_{kMaxHeldBodyBytes};
  std::list<Target> targets_;
  std::set<std::pair<Instant, Target*>> waiting_;  // By when each is to be looked at.
  WorkerPool workers_;
  std::thread thread_;
};

}  // namespace gapless::child
