#include "common/query_api/job.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/query/query.h"

namespace gapless::query_api {

Job::Job(const Caller& caller, Millis timeout, query::ReadMemory& memory,
         const std::atomic<bool>& is_stopping)
    : check_([has_gone = caller.has_gone, asked = caller.timeout.value_or(timeout), timeout,
              start = MonotonicNow(), &is_stopping] {
        if (is_stopping) return absl::UnavailableError("the service is stopping");
        if (MonotonicNow() - start >= std::min(asked, timeout)) {
          return absl::DeadlineExceededError(absl::StrCat(
              "query timed out after ", FormatDuration(std::clamp(asked, Millis(0), timeout)),
              asked < timeout ? ", as its timeout asked" : ", which is --query-timeout"));
        }
        return has_gone && has_gone() ? absl::CancelledError("the caller has gone")
                                      : absl::OkStatus();
      }),
      account_(memory, [check = check_] { return !check().ok(); }) {}

absl::Status Job::Compile(const std::function<absl::Status(size_t regex_bytes)>& compile) {
  absl::Status compiled;
  const absl::Status status =
      query::CompileCharged(regexes_, [&](size_t bytes) { return compiled = compile(bytes); });
  return status == compiled ? status : Explain(status);
}

absl::Status Job::Explain(const absl::Status& charging) const {
  if (charging.ok()) return charging;
  if (absl::IsInvalidArgument(charging)) return absl::ResourceExhaustedError(charging.message());
  GAPLESS_RETURN_IF_ERROR(Check());
  return absl::UnavailableError(charging.message());
}

}  // namespace gapless::query_api
