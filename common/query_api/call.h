#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/http/http.h"
#include "common/query_api/json.h"
#include "common/query_api/params.h"
#include "common/query_api/query_runner.h"

// What the handler of a route gets and gives.
namespace gapless::query_api {

inline constexpr const char* kTruncatedWarning = "results truncated due to limit";

struct Reply {
  std::shared_ptr<query::Charge> charge;  // Pays for what `write_data` holds.
  // Writes the value of "data", and flushes on the way if that may be long.
  std::function<absl::Status(Json&, const http::ByteSink&)> write_data;
  std::vector<std::string> warnings;
  std::vector<std::string> infos;
};

struct Call {
  // Runs `work` as a job, whose charge the reply keeps.
  absl::StatusOr<Reply> Run(absl::FunctionRef<absl::StatusOr<Reply>(Job&)> work) const {
    absl::StatusOr<Reply> reply;
    const absl::Status status = runner.Run(caller, [&](Job& job) {
      reply = work(job);
      if (reply.ok()) reply->charge = job.charge();
      return reply.status();
    });
    return status.ok() ? std::move(reply) : status;
  }

  QueryRunner& runner;
  Caller caller;
  std::string path;
  Params params;
};

}  // namespace gapless::query_api
