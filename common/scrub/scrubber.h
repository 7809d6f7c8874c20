#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/model/retention.h"
#include "common/scrub/stats.h"
#include "common/seals/tally.h"

namespace gapless::seals {
struct CheckScope;
struct Verdict;
}  // namespace gapless::seals
namespace gapless::verify {
class Peers;
}

namespace gapless::scrub {

struct ScrubOptions {
  Millis interval{0};
  std::function<Time()> wall_clock;
  std::function<Retention()> retention;  // That under which samples have expired so far.
  seals::Pace pace = [] { return true; };
  std::function<bool()> is_cancelled = [] { return false; };
};

// Reads all samples of each child once in an interval. A bad checksum sets off the store's own
// repair. Samples that contradict their seal are fetched again or corrected, and stay listed as a
// flaw until that has worked. The store records when each child was done, so a restart repeats one
// at most.
class Scrubber {
 public:
  // A new child's first scrub waits this long, or for the interval if that is shorter.
  static constexpr Millis kFirstDelay = std::chrono::minutes(10);

  Scrubber(store::Store& store, verify::Peers& peers, ScrubOptions options)
      : store_(store), peers_(peers), options_(std::move(options)) {}

  // Scrubs the child that is longest due, or looks again at the flaws of one. Returns whether there
  // was anything to do. For one thread at a time.
  bool Step(Instant now);

  // Safe from any thread.
  ScrubStats stats() const;

 private:
  struct Note {
    Time first_seen;
    // After a failure, and while flaws remain. The pause doubles.
    Instant next_try;
    Millis pause{0};
    bool has_failed = false;
  };
  struct Job {
    std::string child;
    std::vector<TimeRange> flaws;  // Empty for a whole scrub.
  };

  // Updates the stats too.
  std::optional<Job> FindJob(Instant now);
  absl::Status Do(const Job& job);
  // Returns whether a flaw remains.
  absl::StatusOr<bool> Mend(const seals::CheckScope& scope, const seals::Verdict& first,
                            bool is_whole_scrub);

  store::Store& store_;
  verify::Peers& peers_;
  const ScrubOptions options_;
  std::map<std::string, Note, std::less<>> notes_;

  mutable Mutex mutex_;
  ScrubStats stats_ ABSL_GUARDED_BY(mutex_){.interval = options_.interval};
};

}  // namespace gapless::scrub
