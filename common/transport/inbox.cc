#include "common/transport/inbox.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gapless::transport {
namespace {

constexpr size_t kBytesWorthACommit = size_t{128} * 1024;

}  // namespace

size_t Inbox::Push(replication::StreamEvent event) {
  size_t waiting = 0;
  bool ends_wait = false;
  {
    const MutexLock lock(mutex_);
    if (const auto* received = std::get_if<replication::MessageReceived>(&event.what)) {
      waiting = bytes_[event.stream] += received->bytes + sizeof(event);
      all_bytes_ += received->bytes;
    }
    events_.push_back(std::move(event));
    ends_wait = !is_gathering_ || all_bytes_ >= kBytesWorthACommit;
  }
  if (ends_wait) woken_.NotifyOne();
  return waiting;
}

void Inbox::Wake() {
  {
    const MutexLock lock(mutex_);
    is_woken_ = true;
  }
  woken_.NotifyOne();
}

std::vector<replication::StreamEvent> Inbox::Drain(std::optional<Instant> deadline,
                                                   Instant gather_until) {
  const MutexLock lock(mutex_);
  is_gathering_ = true;
  while (!is_woken_ && all_bytes_ < kBytesWorthACommit) {
    if (!woken_.WaitUntil(mutex_, std::min(gather_until, deadline.value_or(gather_until)))) break;
  }
  is_gathering_ = false;
  while (!is_woken_ && events_.empty()) {
    if (!deadline) {
      woken_.Wait(mutex_);
    } else if (!woken_.WaitUntil(mutex_, *deadline)) {
      break;
    }
  }
  is_woken_ = false;
  bytes_.clear();
  all_bytes_ = 0;
  return std::exchange(events_, {});
}

void Inbox::PutBack(std::vector<replication::StreamEvent> events) {
  const MutexLock lock(mutex_);
  for (const replication::StreamEvent& event : events) {
    if (const auto* received = std::get_if<replication::MessageReceived>(&event.what)) {
      bytes_[event.stream] += received->bytes + sizeof(event);
    }
  }
  std::ranges::move(events_, std::back_inserter(events));
  events_ = std::move(events);
}

size_t Inbox::Waiting(replication::StreamId stream) const {
  const MutexLock lock(mutex_);
  const auto it = bytes_.find(stream);
  return it == bytes_.end() ? 0 : it->second;
}

}  // namespace gapless::transport
