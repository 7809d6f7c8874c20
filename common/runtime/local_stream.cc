#include "common/runtime/local_stream.h"

#include <atomic>
#include <string>

#include "common/base/clock.h"

namespace gapless::runtime {
namespace {

// Pipes count up from 0.
replication::StreamId NextId() {
  static std::atomic<uint64_t> next = uint64_t{1} << 63;
  return replication::StreamId{next++};
}

}  // namespace

LocalStream::LocalStream(transport::Inbox& sender, transport::Inbox& receiver)
    : id_(NextId()), sender_(sender), receiver_(receiver) {}

bool LocalStream::is_closed() const {
  const MutexLock lock(mutex_);
  return is_closed_;
}

void LocalStream::Open() {
  const MutexLock lock(mutex_);
  if (is_closed_) return;
  sender_.Push({id_, replication::StreamOpened{replication::Role::kSender, std::string(kAddress)}});
  receiver_.Push({id_, replication::StreamOpened{replication::Role::kReceiver,
                                                 std::string(kAddress), /*dialled=*/true}});
}

void LocalStream::Send(const transport::Inbox& from, replication::Message message) {
  const MutexLock lock(mutex_);
  if (is_closed_) return;
  const size_t bytes = message.ByteSizeLong();
  transport::Inbox& to = &from == &sender_ ? receiver_ : sender_;
  to.Push({id_, replication::MessageReceived{std::move(message), bytes, MonotonicNow()}});
}

void LocalStream::Close(const replication::Disconnect& why) {
  const MutexLock lock(mutex_);
  if (std::exchange(is_closed_, true)) return;
  sender_.Push({id_, why});
  receiver_.Push({id_, why});
}

}  // namespace gapless::runtime
