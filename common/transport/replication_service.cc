#include "common/transport/replication_service.h"

#include "common/base/status.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/replication.grpc.pb.h"

namespace gapless::transport {
namespace {

using Reactor = grpc::ServerBidiReactor<replication::Message, replication::Message>;

const char* CallOf(replication::Role role) {
  return role == replication::Role::kSender ? "Replicate" : "Attach";
}

class ServerPipe final : public Pipe, public Reactor {
 public:
  ServerPipe(replication::StreamId id, Inbox& inbox, size_t buffer_bytes,
             grpc::CallbackServerContext& context, replication::Role role, access::Permit permit,
             access::Denials& denials)
      : Pipe(id, inbox, buffer_bytes), context_(context), role_(role), denials_(denials) {
    // A caller that checks its peers says nothing until it has this side's proof.
    StartSendInitialMetadata();
    Start({role, AddressOf(context)}, std::move(permit));
  }

 private:
  void Read(replication::Message& message) override { StartRead(reading_ = &message); }
  void Write(const replication::Message& message) override { StartWrite(&message); }
  void Finish(const replication::Disconnect& why) override {
    const bool is_callers_fault = why.reason == replication::DisconnectReason::kProtocol ||
                                  why.reason == replication::DisconnectReason::kCompression;
    Reactor::Finish({is_callers_fault ? grpc::INVALID_ARGUMENT : grpc::UNAVAILABLE, why.detail});
  }
  void Cancel() override { context_.TryCancel(); }
  std::string SocketAddress(bool /*has_heard*/) const override { return AddressOf(context_); }

  void OnReadDone(bool ok) override {
    // A goodbye in the place of a hello is the caller's refusal of this side's proof.
    const bool is_refused = ok && !has_heard() && reading_->has_goodbye();
    if (is_refused) {
      denials_.NoteRefusalByCaller(AddressOf(context_), CallOf(role_),
                                   replication::PeerText(reading_->goodbye().detail()));
    }
    OnRead(ok && !is_refused);
  }
  void OnWriteDone(bool ok) override { OnWritten(ok); }
  void OnDone() override { OnEnded("the connection was closed"); }

  grpc::CallbackServerContext& context_;
  const replication::Role role_;
  access::Denials& denials_;
  replication::Message* reading_ = nullptr;
};

class RefusedCall final : public Reactor {
 public:
  explicit RefusedCall(grpc::Status status) { Finish(std::move(status)); }
  void OnDone() override { delete this; }
};

class ReplicationService final : public v1::Replication::CallbackService {
 public:
  ReplicationService(GrpcGate gate, Switchboard& switchboard, bool takes_attach)
      : gate_(gate), switchboard_(switchboard), takes_attach_(takes_attach) {}

  Reactor* Replicate(grpc::CallbackServerContext* context) override {
    return Answer(*context, replication::Role::kSender, access::Right::kPull);
  }

  Reactor* Attach(grpc::CallbackServerContext* context) override {
    if (takes_attach_)
      return Answer(*context, replication::Role::kReceiver, access::Right::kSupply);
    return new RefusedCall({grpc::UNIMPLEMENTED, "this is a child, and only a parent takes data"});
  }

 private:
  Reactor* Answer(grpc::CallbackServerContext& context, replication::Role role,
                  access::Right right) {
    absl::StatusOr<access::Permit> permit = gate_.AdmitStream(context, CallOf(role), right);
    if (!permit.ok()) {
      switchboard_.NoteRefusedCall();
      return new RefusedCall(ToGrpc(permit.status()));
    }
    Reactor* reactor = nullptr;
    const bool is_adopted =
        switchboard_.Adopt([&](replication::StreamId id, Inbox& inbox, size_t buffer_bytes) {
          auto pipe = std::make_shared<ServerPipe>(id, inbox, buffer_bytes, context, role,
                                                   *std::move(permit), gate_.denials());
          reactor = pipe.get();
          return pipe;
        });
    if (is_adopted) return reactor;
    return new RefusedCall({grpc::UNAVAILABLE, absl::StrCat("stopping, or at the limit of ",
                                                            kMaxStreams, " streams")});
  }

  const GrpcGate gate_;
  Switchboard& switchboard_;
  const bool takes_attach_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewReplicationService(GrpcGate gate, Switchboard& switchboard,
                                                     bool takes_attach) {
  return std::make_unique<ReplicationService>(gate, switchboard, takes_attach);
}

}  // namespace gapless::transport
