#include "common/server/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "common/base/log.h"
#include "common/process/memory.h"
#include "common/process/shutdown.h"
#include "common/transport/grpc_log.h"

namespace gapless::server {
namespace {

// A parent has a socket for each child, and the usual soft limit is 1,024.
void RaiseFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

int FailToStart(const absl::Status& reason) {
  LogError("cannot start", {{"reason", reason}});
  return EXIT_FAILURE;
}

}  // namespace

int RunServer(const runtime::ServiceOptions& options,
              const std::function<std::unique_ptr<Server>(access::Access&)>& make) {
  ConfigureLog(options.log_level, options.log_format);
  process::ConfigureAllocator(std::max(options.replication_threads(), 2));
  process::ExitWhenOutOfMemory(options.log_format);
  const process::ShutdownSignal signal;
  // Debian's Abseil keeps its deadlock detector on, which makes each of gRPC's locks four times
  // slower.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  transport::RouteGrpcLog();
  RaiseFileLimit();

  const absl::StatusOr<std::unique_ptr<access::Access>> opened = access::Access::Open(
      options.access, options.kind == runtime::ServiceKind::kChild ? options.name : "");
  if (!opened.ok()) return FailToStart(opened.status());
  access::Access& access = **opened;
  const std::unique_ptr<Server> server = make(access);
  if (const absl::Status status = server->Start(); !status.ok()) return FailToStart(status);

  const auto on_hangup = [&access] {
    access.ReloadNow();
    LogInfo("read the certificate and token files again; other settings need a restart",
            {{"signal", "SIGHUP"}});
  };
  LogInfo("stopping", {{"signal", signal.Wait(on_hangup)}});
  return EXIT_SUCCESS;
}

}  // namespace gapless::server
