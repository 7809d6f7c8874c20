#include "common/transport/grpc_log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

#include <string>

#include "absl/strings/match.h"
#include "common/base/log.h"

namespace gapless {

void RouteGrpcLog() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    // Only here does gRPC tell why. It does not tell with whom.
    if (absl::StartsWith(entry->message, "Handshake failed")) {
      LogWarn("TLS failed on a gRPC connection", {{"reason", entry->message},
                                                  {"remedy",
                                                   "the side that is called needs --tls-cert, and "
                                                   "its caller a --tls-ca that vouches for it"}});
    } else {
      LogDebug("gRPC", {{"says", entry->message}});
    }
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        LogDebug("protobuf", {{"says", message}});
      });
}

}  // namespace gapless
