#pragma once

#include <functional>
#include <string>
#include <string_view>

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

namespace gapless::transport {

// HOST:PORT of a peer, which gRPC writes as a URI such as ipv6:%5B::1%5D:80.
std::string AddressOfUri(const std::string& uri);
// Of whoever has called.
std::string AddressOf(const grpc::ServerContextBase& context);
// The name that a child gives for itself as it dials, or "". Nothing proves it.
std::string ClaimedName(const grpc::ServerContextBase& context);

struct GrpcListener {
  bool is_loopback = true;
  int port = 0;  // gRPC sets it when it binds, before any call comes.
};

// Decides whether a gRPC call goes ahead, and records it if not. `call` is the method's name.
class GrpcGate {
 public:
  // Both must outlive it.
  GrpcGate(access::Access& access, const GrpcListener& listener)
      : access_(access), listener_(listener) {}

  // For a credential that is bound to a child, the request's field `child` must name that one. A
  // read that names none is narrowed to it. Any other request is about the whole service.
  // Where no credential is asked for, only root and the service's own user may change anything
  // through a call that needs the right admin.
  absl::Status AdmitCall(const grpc::ServerContextBase& context, const char* call,
                         access::Right right, google::protobuf::Message& request) const;

  // Puts this side's own token in the answer, for a caller that has proved who it is. An enrolled
  // site goes by the certificate, and is shown no token.
  absl::StatusOr<access::Permit> AdmitStream(grpc::ServerContextBase& context, const char* call,
                                             access::Right right) const;

  // Where no credential is asked for, this takes the place of the right delete: it tells whether
  // the caller of a stream is root or the service's own user. Elsewhere it is empty.
  std::function<bool(std::string_view child)> OwnerCheck(
      const grpc::ServerContextBase& context) const;

  access::Denials& denials() const { return access_.denials(); }

 private:
  bool asks_for_credentials() const;
  absl::StatusOr<access::Permit> Check(const grpc::ServerContextBase& context,
                                       access::Right right) const;
  bool goes_by_user() const;
  absl::Status CheckUser(const std::string& address) const;
  absl::Status Confine(const std::string& only_child, access::Right right,
                       google::protobuf::Message& request) const;

  access::Access& access_;
  const GrpcListener& listener_;
};

grpc::Status ToGrpc(const absl::Status& status);

}  // namespace gapless::transport
