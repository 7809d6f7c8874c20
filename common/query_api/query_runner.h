#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/promql/engine.h"
#include "common/query_api/job.h"
#include "common/query_api/query_queue.h"

namespace gapless::store {
class Store;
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
  };

  struct Stats {
    std::map<std::string_view, uint64_t> ended;  // By "success" or the type of the Failure.
    double seconds = 0;
    size_t running = 0;
    size_t waiting = 0;
  };

  QueryRunner(store::Store& store, query::ReadMemory& memory, Options options);

  absl::StatusOr<ChargedAnswer> Evaluate(const Caller& caller, std::string_view text,
                                         const promql::Timing& timing);

  // For any other work that should wait its turn and be counted.
  absl::Status Run(const Caller& caller, absl::FunctionRef<absl::Status(Job&)> work);

  // Makes the jobs under way fail soon, and all later ones.
  void Stop() { is_stopping_ = true; }

  Stats stats() const;
  store::Store& store() const { return store_; }
  query::ReadMemory& memory() const { return memory_; }
  const ParallelFor& parallel_for() const { return options_.parallel_for; }

 private:
  promql::Resources ResourcesOf(Job& job) const;

  store::Store& store_;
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
