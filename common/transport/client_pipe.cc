#include "common/transport/client_pipe.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/match.h"
#include "common/base/status.h"
#include "common/transport/grpc_gate.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/replication.grpc.pb.h"

namespace gapless::transport {
namespace {

// Leaves time for both certificates to cross a link of 9.6 kbit/s. Meanwhile the kernel repeats its
// first packet at least every 4 s.
constexpr int kConnectTimeoutMillis = 10000;

// A channel serves one call, so that no dead connection and no back-off of gRPC's outlives it.
std::shared_ptr<grpc::Channel> NewChannel(const HostPort& address, const access::Access& access) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMillis);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, address.IsLoopback() ? 0 : 1);
  arguments.SetMaxReceiveMessageSize(replication::kMaxMessageBytes);
  if (const std::string& name = access.options().server_name; !name.empty()) {
    arguments.SetSslTargetNameOverride(name);
  }
  return grpc::CreateCustomChannel("dns:///" + address.ToString(),
                                   DiallerCredentials(*access.policy()), arguments);
}

// Adds the likely cause to gRPC's account of a call that failed before the peer was heard.
std::string ExplainFailedDial(const std::string& failure, bool uses_tls) {
  const auto says = [&](const char* words) { return absl::StrContains(failure, words); };
  if (says("not in peer certificate")) {
    return failure + "; dial a name that the certificate has, or give --tls-server-name";
  }
  if (says("Ssl handshake failed")) {
    return failure +
           "; the peer needs a --tls-cert that is valid now, from an authority in --tls-ca";
  }
  if (says("Socket closed") || says("Connection reset") || says("Handshake read failed")) {
    return failure + (uses_tls ? "; the peer hung up: it is down, or has no --tls-cert"
                               : "; if the peer has --tls-cert, give --tls-ca here");
  }
  return "unreachable: " + failure;
}

class GrpcClientPipe final : public ClientPipe,
                             grpc::ClientBidiReactor<replication::Message, replication::Message> {
 public:
  GrpcClientPipe(replication::StreamId id, Inbox& inbox, size_t buffer_bytes,
                 const HostPort& address, replication::Role role, const access::Access& access)
      : ClientPipe(id, inbox, buffer_bytes),
        opened_{role, address.ToString(), /*dialled=*/true},
        access_(access),
        uses_tls_(!access.options().ca_file.empty()),
        checks_peer_(uses_tls_ || !access.options().token_file.empty()),
        hides_tokens_(uses_tls_ || address.IsLoopback()),
        stub_(NewChannel(address, access)) {}

  void Dial() override {
    if (const std::string token = access_.policy()->TokenForPeers(); !token.empty()) {
      if (!hides_tokens_ && !access_.options().insecure) {
        return OnEnded(
            "the token would travel in clear: give --tls-ca, or accept that with --insecure",
            replication::DisconnectReason::kRefused);
      }
      context_.AddMetadata(kAuthorizationKey, "Bearer " + token);
    }
    if (opened_.role == replication::Role::kReceiver) {
      stub_.async()->Replicate(&context_, this);
    } else {
      stub_.async()->Attach(&context_, this);
    }
    // Other threads write, so the call must stay until Finish.
    AddHold();
    if (!checks_peer_) Start(opened_, std::nullopt);
    StartCall();
  }

 private:
  void Read(replication::Message& message) override { StartRead(&message); }
  void Write(const replication::Message& message) override { StartWrite(&message); }
  void Finish(const replication::Disconnect& /*why*/) override {
    StartWritesDone();
    RemoveHold();
  }
  void Cancel() override { context_.TryCancel(); }
  std::string SocketAddress() const override { return AddressOfUri(context_.peer()); }

  // Whoever answers must prove its right too, before it is told or believed anything.
  void OnReadInitialMetadataDone(bool ok) override {
    if (!checks_peer_) return;
    if (!ok) return OnRead(false);
    access::Proof proof =
        ProofOf(context_.GetServerInitialMetadata(), context_.auth_context().get());
    proof.side = access::TlsSide::kServer;
    proof.needs_certificate = uses_tls_;
    const access::Right right = opened_.role == replication::Role::kReceiver
                                    ? access::Right::kSupply
                                    : access::Right::kPull;
    absl::StatusOr<access::Permit> permit =
        access::Permit::Request(access_, std::move(proof), right);
    if (permit.ok()) return Start(opened_, *std::move(permit));
    Refuse("the caller refuses the side that answered: " + MessageOf(permit.status()));
  }
  void OnReadDone(bool ok) override { OnRead(ok); }
  void OnWriteDone(bool ok) override { OnWritten(ok); }
  void OnDone(const grpc::Status& status) override {
    if (status.ok()) return OnEnded("the peer ended the call");
    const std::string words = replication::PeerText(status.error_message());
    if (status.error_code() == grpc::UNAUTHENTICATED ||
        status.error_code() == grpc::PERMISSION_DENIED) {
      return OnEnded("the peer says: " + words, replication::DisconnectReason::kRefused);
    }
    const bool never_connected = status.error_code() == grpc::UNAVAILABLE && !has_heard();
    OnEnded(never_connected ? ExplainFailedDial(words, uses_tls_) : words);
  }

  const replication::StreamOpened opened_;
  const access::Access& access_;
  const bool uses_tls_;
  const bool checks_peer_;
  const bool hides_tokens_;
  v1::Replication::Stub stub_;
  grpc::ClientContext context_;
};

}  // namespace

std::shared_ptr<ClientPipe> ClientPipe::Create(replication::StreamId id, Inbox& inbox,
                                               size_t buffer_bytes, const HostPort& address,
                                               replication::Role role,
                                               const access::Access& access) {
  return std::make_shared<GrpcClientPipe>(id, inbox, buffer_bytes, address, role, access);
}

}  // namespace gapless::transport
