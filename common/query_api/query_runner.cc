#include "common/query_api/query_runner.h"

#include <optional>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query_api/failure.h"
#include "common/query_api/params.h"
#include "common/query_api/watched_source.h"

namespace gapless::query_api {
namespace {

constexpr std::string_view kSuccess = "success";

size_t OrNoLimit(size_t limit) { return limit == 0 ? SIZE_MAX : limit; }

}  // namespace

absl::StatusOr<promql::Query> ParseQuery(Job& job, std::string_view text,
                                         const promql::Timing& timing) {
  std::optional<promql::Query> query;
  GAPLESS_RETURN_IF_ERROR(job.Compile([&](size_t regex_bytes) {
    absl::StatusOr<promql::Query> parsed = promql::Query::Parse(text, timing, regex_bytes);
    if (!parsed.ok()) return InvalidParam("query", MessageOf(parsed.status()));
    query = *std::move(parsed);
    return absl::OkStatus();
  }));
  GAPLESS_CHECK(query.has_value());
  return *std::move(query);
}

QueryRunner::QueryRunner(const Fleet& fleet, query::ReadMemory& memory, Options options)
    : fleet_(fleet),
      memory_(memory),
      options_(std::move(options)),
      queue_({.running = OrNoLimit(options_.max_running)}) {
  stats_.ended[kSuccess] = 0;
  for (const Failure& failure : kFailures) stats_.ended[failure.type] = 0;
}

absl::StatusOr<ChargedAnswer> QueryRunner::Evaluate(const Caller& caller, std::string_view text,
                                                    const promql::Timing& timing,
                                                    std::vector<std::string> children) {
  ChargedAnswer result;
  const auto evaluate = [&](Job& job) -> absl::Status {
    GAPLESS_ASSIGN_OR_RETURN(const promql::Query query, ParseQuery(job, text, timing));
    WatchedSource source(fleet_, {caller.only_child, std::move(children)}, WallNow());
    result.charge = job.charge();
    GAPLESS_ASSIGN_OR_RETURN(result.answer, query.Evaluate(source, ResourcesOf(job)));
    return source.AddWarnings(result.answer.warnings);
  };
  GAPLESS_RETURN_IF_ERROR(Run(caller, evaluate));
  return result;
}

absl::Status QueryRunner::Run(const Caller& caller, absl::FunctionRef<absl::Status(Job&)> work) {
  const Instant start = MonotonicNow();
  Job job(caller, options_.timeout, memory_, is_stopping_);
  absl::Status status = queue_.Run(
      absl::StrCat(caller.address, " ", caller.only_child), [&] { return job.Check(); },
      [&] {
        GAPLESS_RETURN_IF_ERROR(job.Check());
        return work(job);
      });
  const MutexLock lock(mutex_);
  ++stats_.ended[status.ok() ? kSuccess : FailureOf(status).type];
  stats_.seconds += std::chrono::duration<double>(MonotonicNow() - start).count();
  return status;
}

QueryRunner::Stats QueryRunner::stats() const {
  const QueryQueue::Usage usage = queue_.usage();
  const MutexLock lock(mutex_);
  Stats stats = stats_;
  stats.running = usage.running;
  stats.waiting = usage.waiting;
  return stats;
}

promql::Resources QueryRunner::ResourcesOf(Job& job) const {
  return {.max_samples = OrNoLimit(options_.max_samples),
          .reserve = [&job](size_t bytes) { return job.Reserve(bytes); },
          .check = [&job] { return job.Check(); },
          .parallel_for = options_.parallel_for};
}

}  // namespace gapless::query_api
