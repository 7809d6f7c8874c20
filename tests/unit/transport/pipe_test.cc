#include <gmock/gmock.h>

#include "common/transport/pipe.h"

namespace gapless::transport {
namespace {

using testing::ElementsAre;

class FakePipe final : public Pipe {
 public:
  explicit FakePipe(Inbox& inbox)
      : Pipe(replication::StreamId{1}, inbox, replication::kMinBufferBytes) {}

  using Pipe::OnEnded;
  using Pipe::OnWritten;
  using Pipe::Start;

  void Receive(size_t detail_bytes) {
    reading_->mutable_decline()->set_detail(std::string(detail_bytes, 'x'));
    OnRead(true);
  }

  std::vector<std::string> calls;

 private:
  void Read(replication::Message& message) override { reading_ = &message; }
  void Write(const replication::Message& message) override {
    calls.push_back(message.goodbye().detail());
  }
  void Finish(const replication::Disconnect& /*why*/) override { calls.emplace_back("finish"); }
  void Cancel() override { calls.emplace_back("cancel"); }
  std::string SocketAddress(bool /*has_heard*/) const override { return {}; }

  replication::Message* reading_ = nullptr;
};

TEST(Pipe, LeavesACallThatNeverBeganAlone) {
  Inbox inbox;
  FakePipe pipe(inbox);
  pipe.OnEnded("refused before the dial", replication::DisconnectReason::kRefused);
  pipe.Close({replication::DisconnectReason::kShutdown, "stopping"});
  pipe.Tick(MonotonicNow() + std::chrono::minutes(1));
  EXPECT_THAT(pipe.calls, testing::IsEmpty());
  EXPECT_EQ(pipe.outcome().value().why.reason, replication::DisconnectReason::kRefused);
}

TEST(Pipe, EndsTheStreamAtAMessagePastTheLimit) {
  Inbox inbox;
  FakePipe pipe(inbox);
  pipe.Start({}, std::nullopt);
  pipe.Receive(replication::kMaxMessageBytes - 8);
  pipe.Receive(replication::kMaxMessageBytes - 7);
  pipe.OnWritten(true);
  EXPECT_THAT(pipe.calls,
              ElementsAre("a message of 524289 bytes, and the limit is 524288", "finish"));
  EXPECT_EQ(inbox.Drain(std::nullopt, {}).size(), 2) << "the opening and the first message";
}

}  // namespace
}  // namespace gapless::transport
