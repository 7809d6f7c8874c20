#include "common/server/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/base/log.h"
#include "common/process/memory.h"
#include "common/process/shutdown.h"
#include "common/server/file_checks.h"
#include "common/server/reloader.h"
#include "common/transport/grpc_log.h"

namespace gapless::server {
namespace {

constexpr int kUsageExitCode = 2;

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

int Check(const std::string& program, const Program::Settings& settings) {
  Loading loading(/*is_check=*/true);
  loading.NoteAll(settings.flags.faults);
  CheckAccessFiles(settings.configuration->service().access, loading);
  settings.Load(loading);
  for (const absl::Status& fault : loading.faults()) {
    std::cerr << absl::StrCat(program, ": ", fault.message(), "\n");
  }
  if (!loading.faults().empty()) return EXIT_FAILURE;
  std::cout << program << ": the configuration is valid\n";
  return EXIT_SUCCESS;
}

// Call this before any thread starts.
process::ShutdownSignal SetUpProcess(const runtime::ServiceOptions& options, Millis grace) {
  ConfigureLog(options.log_level, options.log_format);
  process::ConfigureAllocator(std::max(options.replication_threads(), 2));
  process::ExitWhenOutOfMemory(options.log_format);
  process::ShutdownSignal signal(process::kStopDeadline, grace);
  // Debian's Abseil keeps its deadlock detector on, which makes each of gRPC's locks four times
  // slower.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  transport::RouteGrpcLog();
  RaiseFileLimit();
  return signal;
}

int Serve(const Program& program, const Program::Settings& settings) {
  const runtime::ServiceOptions& options = settings.configuration->service();
  const Millis grace = options.read_only ? Millis(0) : settings.configuration->drain_timeout();
  const process::ShutdownSignal signal = SetUpProcess(options, grace);
  const absl::StatusOr<std::unique_ptr<access::Access>> access = access::Access::Open(
      options.access, options.kind == runtime::ServiceKind::kChild ? options.name : "");
  if (!access.ok()) return FailToStart(access.status());

  Reloader reloader(program, settings, **access);
  std::unique_ptr<Server> server;
  {
    Loading loading;
    settings.Load(loading);
    for (const absl::Status& fault : loading.faults()) FailToStart(fault);
    if (!loading.faults().empty()) return EXIT_FAILURE;
    server = settings.configuration->MakeServer(**access, reloader);
    if (const absl::Status started = reloader.Start(loading, *server); !started.ok()) {
      return FailToStart(started);
    }
  }
  LogInfo("stopping", {{"signal", signal.Wait([&] { reloader.Reload("SIGHUP"); })}});
  if (grace > Millis(0)) {
    server->Drain([&](Millis time) { return signal.Pause(time); });
    signal.EndGrace();
  }
  return EXIT_SUCCESS;
}

}  // namespace

int Run(const Program& program) {
  process::DeferHangups();
  const Program::Settings settings = program.ReadSettings();
  if (settings.flags.text) {
    std::cout << *settings.flags.text;
    return EXIT_SUCCESS;
  }
  if (settings.is_check) return Check(program.name, settings);
  if (settings.flags.faults.empty()) return Serve(program, settings);
  std::cerr << absl::StrCat(program.name, ": ", settings.flags.faults.front().message(), "\n");
  return kUsageExitCode;
}

}  // namespace gapless::server
