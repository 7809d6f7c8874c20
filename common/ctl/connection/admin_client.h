#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/ctl/connection/failures.h"
#include "common/ctl/connection/options.h"

namespace google::protobuf {
class Message;
}
namespace grpc {
class Channel;
}

namespace gapless::ctl {

// Calls gapless.v1.Admin.
class AdminClient {
 public:
  // Reads the files. The connection is made by the first call, and again after it was lost.
  static absl::StatusOr<AdminClient> Open(const ConnectionOptions& options);

  // The request's type tells the method.
  absl::Status Call(const google::protobuf::Message& request, google::protobuf::Message& response,
                    const KeepWaiting& keep_waiting) const;

 private:
  ConnectionOptions options_;
  std::string token_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace gapless::ctl
