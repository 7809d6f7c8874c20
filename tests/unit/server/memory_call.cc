#include "tests/unit/server/memory_call.h"

#include "common/base/status.h"

namespace gapless::server {

class MemoryCall::End final : public transport::Pipe {
 public:
  End(MemoryCall& call, replication::StreamId id, transport::Inbox& inbox, size_t buffer_bytes)
      : transport::Pipe(id, inbox, buffer_bytes), call_(call) {}

  using transport::Pipe::OnEnded;
  using transport::Pipe::OnRead;
  using transport::Pipe::OnWritten;
  using transport::Pipe::Start;

  // Guarded by the call's mutex.
  replication::Message* reading = nullptr;
  const replication::Message* writing = nullptr;

 private:
  void Change(auto change) {
    const std::lock_guard lock(call_.mutex_);
    change();
    call_.changed_.notify_one();
  }

  void Read(replication::Message& message) override {
    Change([&] { reading = &message; });
  }
  void Write(const replication::Message& message) override {
    Change([&] { writing = &message; });
  }
  void Finish(const replication::Disconnect& /*why*/) override { Cancel(); }
  std::string SocketAddress(bool /*has_heard*/) const override { return {}; }
  void Cancel() override {
    Change([&] { call_.is_cut_ = true; });
  }

  MemoryCall& call_;
};

MemoryCall::MemoryCall(transport::Switchboard& sender, transport::Switchboard& receiver) {
  for (const replication::Role role : {replication::Role::kSender, replication::Role::kReceiver}) {
    transport::Switchboard& switchboard = role == replication::Role::kSender ? sender : receiver;
    GAPLESS_CHECK(switchboard.Adopt(
        [&](replication::StreamId id, transport::Inbox& inbox, size_t buffer_bytes) {
          auto end = std::make_shared<End>(*this, id, inbox, buffer_bytes);
          end->Start({role, "memory", role == replication::Role::kReceiver}, std::nullopt);
          return ends_.at(Raw(role)) = std::move(end);
        }));
  }
  thread_ = std::thread([this] { Run(); });
}

MemoryCall::~MemoryCall() {
  {
    const std::lock_guard lock(mutex_);
    is_cut_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void MemoryCall::Run() {
  std::unique_lock lock(mutex_);
  while (!is_cut_) {
    const bool has_sent = Carry(*ends_[0], *ends_[1], lock);
    if (!Carry(*ends_[1], *ends_[0], lock) && !has_sent) changed_.wait(lock);
  }
  for (const auto& end : ends_) Break(*end, lock);
}

bool MemoryCall::Carry(End& from, End& to, std::unique_lock<std::mutex>& lock) {
  if (from.writing == nullptr || to.reading == nullptr) return false;
  *std::exchange(to.reading, nullptr) = *std::exchange(from.writing, nullptr);
  lock.unlock();
  to.OnRead(true);
  from.OnWritten(true);
  lock.lock();
  return true;
}

void MemoryCall::Break(End& end, std::unique_lock<std::mutex>& lock) {
  // From here on the pipe begins no write.
  lock.unlock();
  end.OnRead(false);
  lock.lock();
  const bool is_writing = end.writing != nullptr;
  lock.unlock();
  if (is_writing) end.OnWritten(false);
  end.OnEnded("the call was cut");
  lock.lock();
}

}  // namespace gapless::server
