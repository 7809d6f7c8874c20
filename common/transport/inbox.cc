#include "common/transport/inbox.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gapless {
namespace {

constexpr size_t kBytesWorthACommit = size_t{128} * 1024;

}  // namespace

size_t Inbox::Push(StreamEvent event) {
  size_t waiting = 0;
  std::unique_lock lock(mutex_);
  if (const auto* received = std::get_if<MessageReceived>(&event.what)) {
    waiting = bytes_[event.stream] += received->bytes + sizeof(event);
    all_bytes_ += received->bytes;
  }
  events_.push_back(std::move(event));
  const bool ends_wait = !is_gathering_ || all_bytes_ >= kBytesWorthACommit;
  lock.unlock();
  if (ends_wait) woken_.notify_one();
  return waiting;
}

void Inbox::Wake() {
  {
    const std::lock_guard lock(mutex_);
    is_woken_ = true;
  }
  woken_.notify_one();
}

std::vector<StreamEvent> Inbox::Drain(std::optional<Instant> deadline, Instant gather_until) {
  std::unique_lock lock(mutex_);
  is_gathering_ = true;
  woken_.wait_until(lock, std::min(gather_until, deadline.value_or(gather_until)),
                    [&] { return is_woken_ || all_bytes_ >= kBytesWorthACommit; });
  is_gathering_ = false;
  const auto is_woken = [&] { return is_woken_ || !events_.empty(); };
  if (deadline) {
    woken_.wait_until(lock, *deadline, is_woken);
  } else {
    woken_.wait(lock, is_woken);
  }
  is_woken_ = false;
  bytes_.clear();
  all_bytes_ = 0;
  return std::exchange(events_, {});
}

void Inbox::PutBack(std::vector<StreamEvent> events) {
  const std::lock_guard lock(mutex_);
  for (const StreamEvent& event : events) {
    if (const auto* received = std::get_if<MessageReceived>(&event.what)) {
      bytes_[event.stream] += received->bytes + sizeof(event);
    }
  }
  std::ranges::move(events_, std::back_inserter(events));
  events_ = std::move(events);
}

size_t Inbox::Waiting(StreamId stream) const {
  const std::lock_guard lock(mutex_);
  const auto it = bytes_.find(stream);
  return it == bytes_.end() ? 0 : it->second;
}

}  // namespace gapless
