#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/base/time.h"
#include "common/query/read_memory.h"

namespace gapless::query_api {

// Who asks for a query or a lookup.
struct Caller {
  std::string only_child;  // The child that its credential is bound to, or empty.
  std::string address;
  std::optional<Millis> timeout;   // It can only lower the service's.
  std::function<bool()> has_gone;  // May be empty.
};

// The time and the memory of one query or lookup. For one thread at a time.
class Job {
 public:
  Job(const Caller& caller, Millis timeout, query::ReadMemory& memory,
      const std::atomic<bool>& is_stopping);

  // Fails once the time is up, the caller has gone or the service stops.
  absl::Status Check() const { return check_(); }

  // Raises its charge. It may wait, so never call it with the store's lock or a snapshot.
  absl::Status Reserve(size_t bytes) { return Explain(charge_->RaiseTo(bytes)); }
  // As query::CompileCharged. The job pays until it ends.
  absl::Status Compile(const std::function<absl::Status(size_t regex_bytes)>& compile);

  // Keep it for as long as the answer that it pays for.
  const std::shared_ptr<query::Charge>& charge() const { return charge_; }

 private:
  // Gives a failure to get memory the code that FailureOf expects.
  absl::Status Explain(const absl::Status& charging) const;

  const std::function<absl::Status()> check_;
  const query::ReadAccount account_;
  query::Charge regexes_{account_};
  const std::shared_ptr<query::Charge> charge_ = std::make_shared<query::Charge>(account_);
};

}  // namespace gapless::query_api
