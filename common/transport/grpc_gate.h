#pragma once

#include <string>

#include "common/access/permit.h"

namespace google::protobuf {
class Message;
}
namespace grpc {
class ServerContextBase;
}

namespace grpc {
class Status;
}

namespace gapless {

// HOST:PORT of a peer, which gRPC writes as a URI such as ipv6:%5B::1%5D:80.
std::string AddressOfUri(const std::string& uri);
// Of whoever has called.
std::string AddressOf(const grpc::ServerContextBase& context);

// Decides whether a gRPC call goes ahead, and records it if not. `call` is the method's name.
class GrpcGate {
 public:
  explicit GrpcGate(Access& access) : access_(access) {}

  // For a credential that is bound to a child, the request's field `child` must name that one. A
  // read that names none is narrowed to it. Any other request is about the whole service.
  absl::Status AdmitCall(const grpc::ServerContextBase& context, const char* call, Right right,
                         google::protobuf::Message& request) const;

  // Puts this side's own token in the answer, for a caller that has proved who it is.
  absl::StatusOr<Permit> AdmitStream(grpc::ServerContextBase& context, const char* call,
                                     Right right) const;

  Denials& denials() const { return access_.denials(); }

 private:
  absl::StatusOr<Permit> Check(const grpc::ServerContextBase& context, Right right) const;
  absl::Status Confine(const std::string& only_child, Right right,
                       google::protobuf::Message& request) const;

  Access& access_;
};

grpc::Status ToGrpc(const absl::Status& status);

}  // namespace gapless
