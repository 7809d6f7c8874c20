#include "common/transport/grpc_gate.h"

#include <google/protobuf/message.h>
#include <grpcpp/server_context.h>

#include "absl/strings/str_replace.h"
#include "common/access/local_user.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::transport {
namespace {

bool Administers(access::Right right, const google::protobuf::Message& request) {
  const auto* const verify = dynamic_cast<const v1::VerifyRequest*>(&request);
  return right == access::Right::kAdmin && (verify == nullptr || verify->repair());
}

}  // namespace

std::string AddressOfUri(const std::string& uri) {
  return absl::StrReplaceAll(uri, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}});
}

std::string AddressOf(const grpc::ServerContextBase& context) {
  return AddressOfUri(context.peer());
}

bool GrpcGate::asks_for_credentials() const {
  return !access_.options().token_file.empty() || access_.options().requires_client_certificate;
}

absl::StatusOr<access::Permit> GrpcGate::Check(const grpc::ServerContextBase& context,
                                               access::Right right) const {
  const auto& metadata = context.client_metadata();
  access::Proof proof = ProofOf(metadata, context.auth_context().get());
  proof.needs_certificate = access_.options().requires_client_certificate;
  // Over TLS a browser speaks HTTP/2, and shows its certificate on behalf of any web page. It never
  // adds a token by itself, so a call from a web page needs one.
  if (proof.token.empty() && metadata.contains("origin")) {
    return absl::PermissionDeniedError("a web page may not make this call");
  }
  return access::Permit::Request(access_, std::move(proof), right);
}

absl::Status GrpcGate::CheckUser(const grpc::ServerContextBase& context) const {
  // Off loopback, --insecure has opened every call to the network, whose callers have no user here.
  if (asks_for_credentials() || !listener_.is_loopback) return absl::OkStatus();
  return access::CheckCallerIsOwner(HostPort::Parse(AddressOf(context)).value_or(HostPort{}),
                                    static_cast<uint16_t>(listener_.port));
}

absl::Status GrpcGate::Confine(const std::string& only_child, access::Right right,
                               google::protobuf::Message& request) const {
  if (only_child.empty()) return absl::OkStatus();
  const auto* const field = request.GetDescriptor()->FindFieldByName("child");
  if (field == nullptr) return access_.CheckScope(only_child, "");
  const std::string child = request.GetReflection()->GetString(request, field);
  if (!child.empty() || right != access::Right::kRead) return access_.CheckScope(only_child, child);
  request.GetReflection()->SetString(&request, field, only_child);
  return absl::OkStatus();
}

absl::Status GrpcGate::AdmitCall(const grpc::ServerContextBase& context, const char* call,
                                 access::Right right, google::protobuf::Message& request) const {
  const absl::StatusOr<access::Permit> permit = Check(context, right);
  absl::Status status =
      permit.ok() ? Confine(permit->only_child(), right, request) : permit.status();
  if (status.ok() && Administers(right, request)) status = CheckUser(context);
  return status.ok() ? status : denials().Note(AddressOf(context), call, status);
}

absl::StatusOr<access::Permit> GrpcGate::AdmitStream(grpc::ServerContextBase& context,
                                                     const char* call, access::Right right) const {
  absl::StatusOr<access::Permit> permit = Check(context, right);
  if (!permit.ok()) return denials().Note(AddressOf(context), call, permit.status());
  const std::string token = access_.policy()->TokenForPeers();
  if (asks_for_credentials() && !token.empty()) {
    context.AddInitialMetadata(kAuthorizationKey, "Bearer " + token);
  }
  return permit;
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), MessageOf(status)};
}

}  // namespace gapless::transport
