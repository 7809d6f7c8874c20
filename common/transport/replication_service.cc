#include "common/transport/replication_service.h"

#include "common/base/status.h"
#include "common/transport/call.h"
#include "common/transport/grpc_security.h"
#include "gapless/v1/replication.grpc.pb.h"

namespace gapless::transport {
namespace {

using Reactor = grpc::ServerBidiReactor<replication::Message, replication::Message>;

class ServerPipe final : public Pipe, public Reactor {
 public:
  ServerPipe(replication::StreamId id, Inbox& inbox, size_t buffer_bytes,
             grpc::CallbackServerContext& context, Call call, replication::StreamOpened opened,
             access::Permit permit, access::Denials& denials)
      : Pipe(id, inbox, buffer_bytes), context_(context), call_(call), denials_(denials) {
    // A caller that checks its peers says nothing until it has this side's proof.
    StartSendInitialMetadata();
    Start(std::move(opened), std::move(permit));
  }

 private:
  void Read(replication::Message& message) override { StartRead(reading_ = &message); }
  void Write(const replication::Message& message) override { StartWrite(&message); }
  void Finish(const replication::Disconnect& why) override {
    const bool is_callers_fault = why.reason == replication::DisconnectReason::kProtocol ||
                                  why.reason == replication::DisconnectReason::kCompression;
    // A caller whose write fails just then stops reading, and misses the goodbye.
    if (why.reason == replication::DisconnectReason::kRefused) {
      return Reactor::Finish({grpc::FAILED_PRECONDITION, why.detail});
    }
    Reactor::Finish({is_callers_fault ? grpc::INVALID_ARGUMENT : grpc::UNAVAILABLE, why.detail});
  }
  void Cancel() override { context_.TryCancel(); }
  std::string SocketAddress(bool /*has_heard*/) const override { return AddressOf(context_); }

  void OnReadDone(bool ok) override {
    // A goodbye in the place of a hello is the caller's refusal of this side's proof.
    const bool is_refused = ok && !has_heard() && reading_->has_goodbye();
    if (is_refused) {
      denials_.NoteRefusalByCaller(AddressOf(context_), NameOf(call_),
                                   replication::PeerText(reading_->goodbye().detail()),
                                   ClaimedName(context_));
    }
    OnRead(ok && !is_refused);
  }
  void OnWriteDone(bool ok) override { OnWritten(ok); }
  void OnDone() override { OnEnded("the connection was closed"); }

  grpc::CallbackServerContext& context_;
  const Call call_;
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
  ReplicationService(GrpcGate gate, Switchboard& switchboard, bool is_parent)
      : gate_(gate), switchboard_(switchboard), is_parent_(is_parent) {}

  Reactor* Replicate(grpc::CallbackServerContext* context) override {
    return Answer(*context, Call::kReplicate);
  }
  Reactor* Attach(grpc::CallbackServerContext* context) override {
    if (is_parent_) return Answer(*context, Call::kAttach);
    return new RefusedCall({grpc::UNIMPLEMENTED, "this is a child, and only a parent takes data"});
  }
  Reactor* Mend(grpc::CallbackServerContext* context) override {
    if (is_parent_) return Answer(*context, Call::kMend);
    return new RefusedCall(
        {grpc::UNIMPLEMENTED, "this is a child, and only a parent can be a sibling: use --child"});
  }

 private:
  Reactor* Answer(grpc::CallbackServerContext& context, Call call) {
    replication::StreamOpened opened = OpenedBy(call, /*dialled=*/false, AddressOf(context));
    opened.may_delete = gate_.OwnerCheck(context);
    absl::StatusOr<access::Permit> permit =
        gate_.AdmitStream(context, NameOf(call), RightThatPeerNeeds(opened));
    if (!permit.ok()) {
      switchboard_.NoteRefusedCall();
      return new RefusedCall(ToGrpc(permit.status()));
    }
    Reactor* reactor = nullptr;
    const bool is_adopted =
        switchboard_.Adopt([&](replication::StreamId id, Inbox& inbox, size_t buffer_bytes) {
          auto pipe =
              std::make_shared<ServerPipe>(id, inbox, buffer_bytes, context, call,
                                           std::move(opened), *std::move(permit), gate_.denials());
          reactor = pipe.get();
          return pipe;
        });
    if (is_adopted) return reactor;
    return new RefusedCall({grpc::UNAVAILABLE, absl::StrCat("stopping, or at the limit of ",
                                                            kMaxStreams, " streams")});
  }

  const GrpcGate gate_;
  Switchboard& switchboard_;
  const bool is_parent_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewReplicationService(GrpcGate gate, Switchboard& switchboard,
                                                     bool is_parent) {
  return std::make_unique<ReplicationService>(gate, switchboard, is_parent);
}

}  // namespace gapless::transport
