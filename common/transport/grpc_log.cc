#include "common/transport/grpc_log.h"

// Debian's gRPC and Protobuf each take a log function. Current ones log through Abseil.
#if __has_include(<google/protobuf/stubs/logging.h>)
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#else
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#endif

#include <string>

#include "common/base/log.h"

namespace gapless::transport {
namespace {

void LogForGrpc(const std::string& message) {
  // gRPC tells only its log why a handshake failed, and does not say with whom.
  if (message.starts_with("Handshake failed")) {
    LogWarn("TLS failed on a gRPC connection", {{"reason", message},
                                                {"remedy",
                                                 "the side that is called needs --tls-cert, and "
                                                 "its caller a --tls-ca that vouches for it"}});
  } else {
    LogDebug("gRPC", {{"says", message}});
  }
}

}  // namespace

#if __has_include(<google/protobuf/stubs/logging.h>)

void RouteGrpcLog() {
  gpr_set_log_function([](gpr_log_func_args* entry) { LogForGrpc(entry->message); });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        LogDebug("protobuf", {{"says", message}});
      });
}

#else

void RouteGrpcLog() {
  struct Sink final : absl::LogSink {
    Sink() {
      absl::InitializeLog();
      absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
      absl::AddLogSink(this);
    }
    void Send(const absl::LogEntry& entry) override {
      LogForGrpc(std::string(entry.text_message()));
    }
  };
  // Never destroyed, because gRPC's threads may outlive main.
  [[maybe_unused]] static const Sink* const kSink = new Sink;
}

#endif

}  // namespace gapless::transport
