#include "common/kubernetes/watcher.h"

#include <algorithm>
#include <memory>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::kubernetes {
namespace {

// Each of these is stretched by up to as much again, at random, so that a fleet does not call in
// step.
constexpr Millis kWatchLength = std::chrono::minutes(5);
constexpr Millis kFirstBackOff{500};
constexpr Millis kLongestBackOff = std::chrono::seconds(15);

// A quiet watch looks the same as one that hangs. So the first, and each after a failure, is this
// short, and its end shows that watching works.
constexpr std::chrono::seconds kTrialLength{1};
// From the start of one watch to that of the next, however soon the server ends it.
constexpr Millis kLeastWatchInterval{500};
constexpr size_t kMaxPages = 10'000;

Objects::key_type KeyOf(const Object& object) {
  return {object.metadata.namespace_name, object.metadata.name};
}

absl::Status CheckRoom(size_t objects, uint64_t bytes) {
  if (objects <= kMaxObjects && bytes <= kMaxObjectBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the limit is ", kMaxObjects, " objects and ",
                                                   FormatSize(kMaxObjectBytes), ": select fewer"));
}

}  // namespace

Watcher::Watcher(const http::HttpEndpoint& server, const Selection& selection, Listener listener)
    : subject_(absl::StrCat(selection.ToString(), " at ", server.url.origin)),
      listener_(std::move(listener)),
      client_(server, selection) {}

Watcher::~Watcher() {
  client_.Cancel();
  thread_.join();
}

Watcher::Answer Watcher::Read() const {
  const MutexLock lock(mutex_);
  Answer answer{.fault = fault_};
  if (has_listed_) answer.objects = objects_;
  return answer;
}

void Watcher::Run() {
  std::minstd_rand random(std::random_device{}());
  const auto stretched = [&](Millis least) {
    return least + Millis(std::uniform_int_distribution<int64_t>(0, least.count())(random));
  };
  Millis back_off = kFirstBackOff;
  bool is_trial = true;
  while (true) {
    const bool lists = version_.empty();
    absl::Status status = lists ? List() : absl::OkStatus();
    Instant next = MonotonicNow() + kLeastWatchInterval;
    if (status.ok()) {
      const auto length = is_trial
                              ? kTrialLength
                              : std::chrono::floor<std::chrono::seconds>(stretched(kWatchLength));
      status = client_.Watch(version_, length, std::bind_front(&Watcher::Apply, this));
    }
    if (client_.is_cancelled()) return;
    if (status.ok()) {
      SetFault(status);
      back_off = kFirstBackOff;
    } else if (absl::IsAborted(status) && !lists) {
      // Versions expire in the normal course of things.
      version_.clear();
    } else if (is_trial || !(absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))) {
      // Proxies cut long calls, so a broken watch is a fault only if the trial after it fails too.
      // The server may return with another history, and so a list comes first.
      SetFault(status);
      version_.clear();
      next = MonotonicNow() + stretched(back_off);
      back_off = std::min(2 * back_off, kLongestBackOff);
    }
    is_trial = !status.ok();
    client_.PauseUntil(next);
    if (client_.is_cancelled()) return;
  }
}

absl::Status Watcher::List() {
  Objects objects;
  uint64_t bytes = 0;
  Page page;
  size_t pages = 0;
  do {
    if (++pages > kMaxPages) {
      return absl::ResourceExhaustedError(absl::StrCat("the limit is ", kMaxPages, " pages"));
    }
    GAPLESS_ASSIGN_OR_RETURN(page, client_.List(page.next));
    for (Object& object : page.objects) {
      std::shared_ptr<const Object>& entry = objects[KeyOf(object)];
      if (entry != nullptr) continue;
      bytes += object.bytes;
      entry = std::make_shared<const Object>(std::move(object));
    }
    GAPLESS_RETURN_IF_ERROR(CheckRoom(objects.size(), bytes));
  } while (!page.next.empty());
  version_ = page.version;
  bytes_ = bytes;
  {
    const MutexLock lock(mutex_);
    objects_.swap(objects);
    has_listed_ = true;
  }
  NoteChange();
  return absl::OkStatus();
}

absl::Status Watcher::Apply(WatchEvent event) {
  version_ = std::move(event.version);
  if (event.type == WatchEvent::Type::kBookmark) return absl::OkStatus();
  {
    const MutexLock lock(mutex_);
    const Objects::key_type key = KeyOf(event.object);
    const auto known = objects_.find(key);
    const bool is_new = known == objects_.end();
    const uint64_t other_bytes = bytes_ - (is_new ? 0 : known->second->bytes);
    if (event.type == WatchEvent::Type::kDelete) {
      objects_.erase(key);
      bytes_ = other_bytes;
    } else {
      if (!is_new && *known->second == event.object) return absl::OkStatus();
      GAPLESS_RETURN_IF_ERROR(
          CheckRoom(objects_.size() + (is_new ? 1 : 0), other_bytes + event.object.bytes));
      bytes_ = other_bytes + event.object.bytes;
      objects_[key] = std::make_shared<const Object>(std::move(event.object));
    }
  }
  NoteChange();
  return absl::OkStatus();
}

void Watcher::SetFault(const absl::Status& status) {
  const std::string fault =
      status.ok() ? "" : absl::StrCat("cannot watch ", subject_, ": ", status.message());
  {
    const MutexLock lock(mutex_);
    if (std::exchange(fault_, fault) == fault) return;
  }
  NoteChange();
}

void Watcher::NoteChange() {
  ++changes_;
  if (listener_) listener_(*this);
}

}  // namespace gapless::kubernetes
