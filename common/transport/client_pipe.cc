#include "common/transport/client_pipe.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/match.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/transport/grpc_gate.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/replication.grpc.pb.h"

namespace gapless::transport {
namespace {

// Leaves time for both certificates to cross a link of 2.4 kbit/s. A call on which no bytes arrive
// ends much sooner, by its Liveness.
constexpr int kConnectTimeoutMillis = 60000;

// The name to expect in the certificate of whoever answers, or "" for the host that is dialled.
std::string ServerNameFor(Call call, const access::Access& access) {
  if (const auto enrolment = access.policy()->enrolment) return enrolment->server_name;
  const access::AccessOptions& options = access.options();
  const bool has_own = call == Call::kMend && !options.sibling_server_name.empty();
  return has_own ? options.sibling_server_name : options.server_name;
}

// A channel serves one stream, so that no dead connection and no back-off of gRPC's outlives it.
std::shared_ptr<grpc::Channel> NewChannel(const HostPort& address, Call call,
                                          const access::Access& access,
                                          const TlsSessions& sessions) {
  grpc::ChannelArguments arguments;
  sessions.UseIn(arguments);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMillis);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, address.IsLoopback() ? 0 : 1);
  // gRPC pings after each message that it gets, to size its window. A sender gets only small ones.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, call == Call::kAttach ? 0 : 1);
  arguments.SetMaxReceiveMessageSize(replication::kMaxMessageBytes);
  // That limit would not bound what gRPC inflates, and no peer has gRPC compress.
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  if (const std::string name = ServerNameFor(call, access); !name.empty()) {
    arguments.SetSslTargetNameOverride(name);
  }
  return grpc::CreateCustomChannel("dns:///" + address.ToString(),
                                   DiallerCredentials(*access.policy()), arguments);
}

struct FailedDial {
  std::string explanation;
  replication::DisconnectReason reason{};
  Reach reach = Reach::kHost;
};

// Finds the likely cause in gRPC's account of a call that failed before the peer was heard.
FailedDial Diagnose(const std::string& failure, bool uses_tls) {
  using enum replication::DisconnectReason;
  const auto says = [&](const char* words) { return absl::StrContains(failure, words); };
  if (says("not in peer certificate")) {
    return {failure + "; dial a name that the certificate has, or give --tls-server-name",
            kRefused};
  }
  if (says("Ssl handshake failed")) {
    return {failure +
                "; the peer needs a --tls-cert that is valid now, from an authority in --tls-ca or "
                "--enrolment",
            kRefused};
  }
  if (says("Socket closed") || says("Connection reset") || says("Handshake read failed")) {
    return {failure + (uses_tls ? "; the peer hung up: it is down, or has no --tls-cert"
                                : "; if the peer has --tls-cert, give --tls-ca here")};
  }
  return {"unreachable: " + failure, kLink,
          says("Connection refused") ? Reach::kHost : Reach::kNothing};
}

bool Agree(const std::string& only_child, const std::string& other) {
  return only_child.empty() || other.empty() || only_child == other;
}

class GrpcClientPipe final : public ClientPipe,
                             grpc::ClientBidiReactor<replication::Message, replication::Message> {
 public:
  GrpcClientPipe(replication::StreamId id, Inbox& inbox, size_t buffer_bytes,
                 replication::StreamOpened opened, const HostPort& address, Call call,
                 const access::Access& access, std::shared_ptr<grpc::Channel> channel)
      : ClientPipe(id, inbox, buffer_bytes),
        call_(call),
        opened_(std::move(opened)),
        access_(access),
        is_site_(!access.options().enrolment_file.empty()),
        uses_tls_(is_site_ || !access.options().ca_file.empty()),
        checks_peer_(uses_tls_ || !access.options().token_file.empty()),
        hides_tokens_(uses_tls_ || address.IsLoopback()),
        channel_(std::move(channel)),
        stub_(channel_) {}

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  bool MayCallAgain() const override {
    return is_refused_ && channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
  }

  void Dial() override {
    if (const std::string token = access_.policy()->TokenForPeers(); !token.empty() && !is_site_) {
      if (!hides_tokens_ && !access_.options().insecure) {
        return OnEnded(
            "the token would travel in clear: give --tls-ca, or accept that with --insecure",
            replication::DisconnectReason::kRefused);
      }
      context_.AddMetadata(kAuthorizationKey, "Bearer " + token);
    }
    if (call_ == Call::kReplicate) {
      stub_.async()->Replicate(&context_, this);
    } else if (call_ == Call::kMend) {
      stub_.async()->Mend(&context_, this);
    } else {
      context_.AddMetadata(kChildKey, access_.own_child());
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
  std::string SocketAddress(bool has_heard) const override {
    return has_heard ? AddressOfUri(context_.peer()) : opened_.address;
  }

  // Whoever answers must prove its right too, before it is told or believed anything.
  void OnReadInitialMetadataDone(bool ok) override {
    if (!checks_peer_) return;
    if (!ok) return OnRead(false);
    access::Proof proof =
        ProofOf(context_.GetServerInitialMetadata(), context_.auth_context().get());
    proof.side = access::TlsSide::kServer;
    proof.needs_certificate = uses_tls_;
    proof.is_named_target = !opened_.only_child.empty();
    absl::StatusOr<access::Permit> permit =
        access::Permit::Request(access_, std::move(proof), RightThatPeerNeeds(opened_));
    if (permit.ok() && !Agree(permit->only_child(), opened_.only_child)) {
      permit = absl::PermissionDeniedError(
          absl::StrCat("its credential is bound to the child ", Quoted(permit->only_child()),
                       ", and its address to ", Quoted(opened_.only_child)));
    }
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
      is_refused_ = true;
      return OnEnded("the peer says: " + words, replication::DisconnectReason::kRefused);
    }
    if (status.error_code() == grpc::FAILED_PRECONDITION) {
      return OnEnded("the peer says: " + words, replication::DisconnectReason::kRefused);
    }
    if (status.error_code() != grpc::UNAVAILABLE || has_heard()) {
      return OnEnded(words, replication::DisconnectReason::kLink, Reach::kNothing);
    }
    auto [explanation, reason, reach] = Diagnose(words, uses_tls_);
    OnEnded(std::move(explanation), reason, reach);
  }

  const Call call_;
  const replication::StreamOpened opened_;
  const access::Access& access_;
  const bool is_site_;
  const bool uses_tls_;
  const bool checks_peer_;
  const bool hides_tokens_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> is_refused_ = false;
  v1::Replication::Stub stub_;
  grpc::ClientContext context_;
};

}  // namespace

std::shared_ptr<ClientPipe> ClientPipe::Create(replication::StreamId id, Inbox& inbox,
                                               size_t buffer_bytes, const HostPort& address,
                                               const std::string& only_child, Call call,
                                               const access::Access& access,
                                               const TlsSessions& sessions,
                                               const ClientPipe* refused) {
  const auto* earlier = dynamic_cast<const GrpcClientPipe*>(refused);
  replication::StreamOpened opened = OpenedBy(call, /*dialled=*/true, address.ToString());
  opened.only_child = only_child;
  return std::make_shared<GrpcClientPipe>(
      id, inbox, buffer_bytes, std::move(opened), address, call, access,
      earlier == nullptr ? NewChannel(address, call, access, sessions) : earlier->channel());
}

}  // namespace gapless::transport
