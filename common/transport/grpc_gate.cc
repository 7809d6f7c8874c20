#include "common/transport/grpc_gate.h"

#include <google/protobuf/message.h>
#include <grpcpp/server_context.h>

#include "absl/strings/str_replace.h"
#include "common/access/local_user.h"
#include "common/model/series_name.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::transport {
namespace {

bool Administers(access::Right right, const google::protobuf::Message& request) {
  if (right != access::Right::kAdmin) return false;
  const auto* const verify = dynamic_cast<const v1::VerifyRequest*>(&request);
  const auto* const dry_run = request.GetDescriptor()->FindFieldByName("dry_run");
  return (verify == nullptr || verify->repair()) &&
         (dry_run == nullptr || !request.GetReflection()->GetBool(request, dry_run));
}

}  // namespace

std::string AddressOfUri(const std::string& uri) {
  return absl::StrReplaceAll(uri, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}});
}

std::string AddressOf(const grpc::ServerContextBase& context) {
  return AddressOfUri(context.peer());
}

std::string ClaimedName(const grpc::ServerContextBase& context) {
  const auto entry = context.client_metadata().find(kChildKey);
  if (entry == context.client_metadata().end()) return "";
  const std::string_view name(entry->second.data(), entry->second.size());
  return CheckNodeName(name).ok() ? std::string(name) : "";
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

// Off loopback, --insecure has opened every call to the network, whose callers have no user here.
bool GrpcGate::goes_by_user() const { return !asks_for_credentials() && listener_.is_loopback; }

absl::Status GrpcGate::CheckUser(const std::string& address) const {
  return access::CheckCallerIsOwner(HostPort::Parse(address).value_or(HostPort{}),
                                    static_cast<uint16_t>(listener_.port));
}

std::function<bool(std::string_view)> GrpcGate::OwnerCheck(
    const grpc::ServerContextBase& context) const {
  if (!goes_by_user()) return nullptr;
  return [gate = *this, address = AddressOf(context),
          is_owner = std::optional<bool>()](std::string_view /*child*/) mutable {
    if (!is_owner) is_owner = gate.CheckUser(address).ok();
    return *is_owner;
  };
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
  if (status.ok() && goes_by_user() && Administers(right, request)) {
    status = CheckUser(AddressOf(context));
  }
  return status.ok() ? status : denials().Note(AddressOf(context), call, status);
}

absl::StatusOr<access::Permit> GrpcGate::AdmitStream(grpc::ServerContextBase& context,
                                                     const char* call, access::Right right) const {
  absl::StatusOr<access::Permit> permit = Check(context, right);
  if (!permit.ok())
    return denials().Note(AddressOf(context), call, permit.status(), ClaimedName(context));
  const std::string token = access_.policy()->TokenForPeers();
  if (asks_for_credentials() && !token.empty() && !permit->is_of_site()) {
    context.AddInitialMetadata(kAuthorizationKey, "Bearer " + token);
  }
  return permit;
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), MessageOf(status)};
}

}  // namespace gapless::transport
