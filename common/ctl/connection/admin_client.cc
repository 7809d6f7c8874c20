#include "common/ctl/connection/admin_client.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "common/base/units.h"

namespace gapless::ctl {
namespace {

using google::protobuf::Message;

constexpr int kConnectMillis = 15'000;
constexpr int kRedialMillis = 1000;
constexpr int kMaxAnswerBytes = 64 * kMiB;
constexpr Millis kCallTick{100};

std::string PathOf(const Message& request) {
  const auto& service =
      *request.GetDescriptor()->file()->pool()->FindServiceByName("gapless.v1.Admin");
  int index = 0;
  while (service.method(index)->input_type() != request.GetDescriptor()) {
    GAPLESS_CHECK(++index < service.method_count());
  }
  return absl::StrCat("/", service.full_name(), "/", service.method(index)->name());
}

// A service says UNAVAILABLE too, as when the child to verify is away. The channel may learn of a
// broken connection later than the call does.
bool IsFromService(const grpc::Status& status, grpc::Channel& channel) {
  if (status.error_code() != grpc::StatusCode::UNAVAILABLE) return true;
  for (const char* words : {"failed to connect", "Socket closed", "Connection reset"}) {
    if (absl::StrContains(status.error_message(), words)) return false;
  }
  return channel.GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

}  // namespace

absl::StatusOr<AdminClient> AdminClient::Open(const ConnectionOptions& options) {
  GAPLESS_ASSIGN_OR_RETURN(const Secrets secrets, Secrets::Load(options, options.server));
  // gRPC's own log would repeat our errors, in its words.
  ::setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  grpc::ChannelArguments arguments;
  // Despite its name, this is the time that an attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectMillis);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kRedialMillis);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, options.server.IsLoopback() ? 0 : 1);
  arguments.SetMaxReceiveMessageSize(kMaxAnswerBytes);
  if (!options.server_name.empty()) arguments.SetSslTargetNameOverride(options.server_name);
  AdminClient client;
  client.options_ = options;
  client.token_ = secrets.token;
  client.channel_ = grpc::CreateCustomChannel(
      "dns:///" + options.server.ToString(),
      options.ca_file.empty() ? grpc::InsecureChannelCredentials()
                              : grpc::SslCredentials({.pem_root_certs = secrets.authorities_pem,
                                                      .pem_private_key = secrets.key_pem,
                                                      .pem_cert_chain = secrets.chain_pem}),
      arguments);
  return client;
}

absl::Status AdminClient::Call(const Message& request, Message& response,
                               const KeepWaiting& keep_waiting) const {
  absl::Status waiting = keep_waiting();
  if (!waiting.ok()) return waiting;
  grpc::ClientContext context;
  if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  grpc::CompletionQueue queue;
  const std::string path = PathOf(request);
  const auto call = grpc::TemplatedGenericStub<Message, Message>(channel_).PrepareUnaryCall(
      &context, path, request, &queue);
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool is_ok = false;
  while (queue.AsyncNext(&tag, &is_ok, std::chrono::system_clock::now() + kCallTick) ==
         grpc::CompletionQueue::TIMEOUT) {
    waiting.Update(keep_waiting());
    if (!waiting.ok()) context.TryCancel();
  }
  if (status.ok()) return absl::OkStatus();
  if (!waiting.ok()) return waiting;
  if (status.error_code() == grpc::StatusCode::CANCELLED) {
    return absl::UnavailableError(options_.server.ToString() +
                                  " broke the call off, as a service does when it stops");
  }
  if (!IsFromService(status, *channel_)) {
    return Unreachable(options_.server, status.error_message(), options_);
  }
  return Refused(static_cast<absl::StatusCode>(status.error_code()), status.error_message(),
                 options_);
}

}  // namespace gapless::ctl
