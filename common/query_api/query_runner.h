#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/promql/engine.h"
#include "common/query_api/fleet.h"
#include "common/query_api/job.h"
#include "common/query_api/query_queue.h"

namespace gapless::replication {
struct NodeStatus;
}

namespace gapless::query_api {

struct ChargedAnswer {
  std::shared_ptr<query::Charge> charge;
  promql::Answer answer;
};

// Runs the queries and lookups of a service, each in its turn and within its time and memory.
// FailureOf tells the kinds of its errors apart. Safe from any thread.
class QueryRunner {
 public:
  struct Options {
    size_t max_running = 0;  // 0 is no limit, here and below.
    size_t max_samples = 0;
    Millis timeout = std::chrono::minutes(2);
    ParallelFor parallel_for = SerialFor;
    // It may wait for the protocol's thread, so no query calls it.
    std::function<std::shared_ptr<const replication::NodeStatus>()> node_status;
  };

  struct Stats {
    std::map<std::string_view, uint64_t> ended;  // By "success" or the type of the Failure.
    double seconds = 0;
    size_t running = 0;
    size_t waiting = 0;
  };

  QueryRunner(const Fleet& fleet, query::ReadMemory& memory, Options options);

  // The selectors see only `children`, if there are any. The warnings say what the answer lacks.
  absl::StatusOr<ChargedAnswer> Evaluate(const Caller& caller, std::string_view text,
                                         const promql::Timing& timing,
                                         std::vector<std::string> children = {});

  // For any other work that should wait its turn and be counted.
  absl::Status Run(const Caller& caller, absl::FunctionRef<absl::Status(Job&)> work);
  // What such work may use for a query of its own.
  promql::Resources ResourcesOf(Job& job) const;

  // Makes the jobs under way fail soon, and all later ones.
  void Stop() { is_stopping_ = true; }

  Stats stats() const;
  const Fleet& fleet() const { return fleet_; }
  store::Store& store() const { return fleet_.store; }
  std::shared_ptr<const replication::NodeStatus> NodeStatus() const {
    return options_.node_status();
  }
  query::ReadMemory& memory() const { return memory_; }
  const ParallelFor& parallel_for() const { return options_.parallel_for; }

 private:
  const Fleet fleet_;
  query::ReadMemory& memory_;
  const Options options_;
  QueryQueue queue_;
  std::atomic<bool> is_stopping_ = false;
  mutable Mutex mutex_;
  Stats stats_ ABSL_GUARDED_BY(mutex_);
};

// Parses within the job's memory. An error of the text names the parameter `query`.
absl::StatusOr<promql::Query> ParseQuery(Job& job, std::string_view text,
                                         const promql::Timing& timing);

}  // namespace gapless::query_api
