#include "tests/bench/tool/fleet.h"

#include <grpcpp/create_channel.h>

#include <deque>
#include <iostream>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "common/base/status.h"
#include "gapless/v1/replication.grpc.pb.h"
#include "tests/bench/tool/recording.h"

namespace gapless {
namespace {

class ReplayedChild {
 public:
  ReplayedChild(const Recording& recording, size_t number, uint16_t port) : recording_(recording) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    stub_ = v1::Replication::NewStub(grpc::CreateCustomChannel(
        absl::StrCat("ipv4:127.0.0.1:", port), grpc::InsecureChannelCredentials(), arguments));
    stream_ = stub_->Attach(&context_);

    const std::string name = absl::StrCat("child-", number);
    const uint64_t store_id = number + 1;
    v1::ReplicationMessage hello = recording.hello;
    hello.mutable_hello()->set_name(name);
    hello.mutable_hello()->set_store_id(store_id);
    v1::ReplicationMessage offer = recording.offer;
    offer.mutable_offer()->set_child(name);
    offer.mutable_offer()->set_path(0, store_id);
    GAPLESS_CHECK(stream_->Write(hello) && stream_->Write(offer));
    while (!Read().has_subscribe()) continue;
    SendRound();
  }

  ~ReplayedChild() { context_.TryCancel(); }

  void SendRound() {
    AwaitAcknowledgement();
    for (const v1::ReplicationMessage& batch : recording_.rounds.at(rounds_++)) {
      GAPLESS_CHECK(stream_->Write(batch));
      ++sent_;
    }
  }

  void AwaitAcknowledgement() {
    while (acknowledged_ < sent_) {
      acknowledged_ = std::max(acknowledged_, Read().feedback().acknowledged());
    }
  }

 private:
  v1::ReplicationMessage Read() {
    v1::ReplicationMessage message;
    GAPLESS_CHECK(stream_->Read(&message) && !message.has_decline());
    return message;
  }

  const Recording& recording_;
  std::unique_ptr<v1::Replication::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::ReplicationMessage, v1::ReplicationMessage>> stream_;
  size_t rounds_ = 0;
  uint64_t sent_ = 0;
  uint64_t acknowledged_ = 0;
};

}  // namespace

void RunFleet(const std::vector<std::string>& paths, size_t children, uint16_t port) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::vector<Recording> recordings(paths.size());
  std::ranges::transform(paths, recordings.begin(), ReadRecording);
  std::deque<ReplayedChild> fleet;
  for (size_t i = 0; i < children; ++i) fleet.emplace_back(recordings[i % paths.size()], i, port);

  size_t total = 0;
  for (size_t rows = 0, millis = 0; std::cin >> rows >> millis;) {
    const auto spacing = std::chrono::nanoseconds(Millis(millis)) / static_cast<int64_t>(children);
    Instant due = std::chrono::steady_clock::now();
    for (size_t row = 0; row < rows; ++row) {
      for (ReplayedChild& child : fleet) {
        std::this_thread::sleep_until(due += spacing);
        child.SendRound();
      }
    }
    for (ReplayedChild& child : fleet) child.AwaitAcknowledgement();
    std::cout << (total += rows) << '\n' << std::flush;
  }
}

}  // namespace gapless
