#include "common/http/client/call_loop.h"

#include <curl/curl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/http/client/transfer.h"

namespace gapless::http {
namespace {

// For each KeptConnection: one to the endpoint, and one to where it redirects.
constexpr long kOpenConnections = 2;
constexpr Millis kLongestWait = std::chrono::hours(1);

int CurlEventsOf(uint32_t events) {
  return ((events & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0) |
         ((events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
}

}  // namespace

struct CallLoop::Call {
  std::optional<Transfer> transfer;  // Absent once the call is done.
  Done done;
  uint64_t held_bytes = 0;
};

CallLoop::CallLoop(uint64_t max_held_bytes)
    : max_held_bytes_(max_held_bytes),
      poller_(::epoll_create1(EPOLL_CLOEXEC)),
      alarm_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_ = curl_multi_init();
  epoll_event event{.events = EPOLLIN, .data = {.fd = alarm_.get()}};
  GAPLESS_CHECK(kStarted == CURLE_OK && multi_ != nullptr &&
                ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, alarm_.get(), &event) == 0);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kOpenConnections);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, OnSocket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, OnTimer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

CallLoop::~CallLoop() {
  GAPLESS_CHECK(calls_.empty());
  curl_multi_cleanup(multi_);
}

// If the kernel refuses to watch a socket, its call runs into the time-out.
int CallLoop::OnSocket(void* /*easy*/, int socket, int what, void* self, void* /*data*/) {
  const int poller = static_cast<CallLoop*>(self)->poller_.get();
  epoll_event event{.events = ((what & CURL_POLL_IN) != 0 ? uint32_t{EPOLLIN} : 0) |
                              ((what & CURL_POLL_OUT) != 0 ? uint32_t{EPOLLOUT} : 0),
                    .data = {.fd = socket}};
  if (event.events == 0) {
    ::epoll_ctl(poller, EPOLL_CTL_DEL, socket, nullptr);
  } else if (::epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) != 0) {
    ::epoll_ctl(poller, EPOLL_CTL_MOD, socket, &event);
  }
  return 0;
}

int CallLoop::OnTimer(void* /*multi*/, long millis, void* self) {
  static_cast<CallLoop*>(self)->timer_ =
      millis < 0 ? std::nullopt : std::optional(MonotonicNow() + Millis(millis));
  return 0;
}

void CallLoop::Start(const HttpEndpoint& endpoint, KeptConnection& connection, HttpCall call,
                     std::optional<std::string_view> body, Done done) {
  const auto [entry, is_new] = calls_.emplace(&connection, std::make_unique<Call>());
  GAPLESS_CHECK(is_new);
  Call& started = *entry->second;
  started.done = std::move(done);
  started.transfer.emplace(endpoint, connection, std::move(call), body,
                           [this, &started](size_t bytes) { return Admit(started, bytes); });
  Send(started);
}

void CallLoop::Send(Call& call) {
  Transfer& transfer = call.transfer.value();
  if (const absl::Status prepared = transfer.Prepare(); !prepared.ok()) {
    return Finish(call, prepared);
  }
  curl_easy_setopt(transfer.handle(), CURLOPT_PRIVATE, &call);
  if (const CURLMcode code = curl_multi_add_handle(multi_, transfer.handle()); code != CURLM_OK) {
    Finish(call, absl::UnavailableError(curl_multi_strerror(code)));
  }
}

void CallLoop::Finish(Call& call, absl::StatusOr<HttpReply> reply) {
  call.transfer.reset();
  std::exchange(call.done, nullptr)(std::move(reply));
}

void CallLoop::End(const KeptConnection& connection) {
  const std::unique_ptr<Call> call = std::move(calls_.extract(&connection).mapped());
  if (call->transfer) curl_multi_remove_handle(multi_, call->transfer->handle());
  std::erase(paused_, call.get());
  held_bytes_ -= call->held_bytes;
  if (overdrawn_ == call.get()) overdrawn_ = nullptr;
  if (overdrawn_ != nullptr && held_bytes_ >= max_held_bytes_) return;
  for (const Call* paused : std::exchange(paused_, {})) {
    curl_easy_pause(paused->transfer.value().handle(), CURLPAUSE_CONT);
  }
}

bool CallLoop::Admit(Call& call, size_t bytes) {
  if (held_bytes_ >= max_held_bytes_ && call.held_bytes + bytes > kSmallBodyBytes) {
    if (overdrawn_ == nullptr) overdrawn_ = &call;
    if (overdrawn_ != &call) {
      paused_.push_back(&call);
      return false;
    }
  }
  call.held_bytes += bytes;
  held_bytes_ += bytes;
  return true;
}

void CallLoop::Run(Instant deadline) {
  const Instant now = MonotonicNow();
  const Instant until =
      std::clamp(std::min(deadline, timer_.value_or(deadline)), now, Instant(now + kLongestWait));
  std::array<epoll_event, 64> events{};
  const int count = ::epoll_wait(poller_.get(), events.data(), events.size(),
                                 static_cast<int>(std::chrono::ceil<Millis>(until - now).count()));
  int running = 0;
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (event.data.fd == alarm_.get()) {
      eventfd_t ignored = 0;
      ::eventfd_read(alarm_.get(), &ignored);
    } else {
      curl_multi_socket_action(multi_, event.data.fd, CurlEventsOf(event.events), &running);
    }
  }
  if (timer_ && *timer_ <= MonotonicNow()) {
    curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &running);
    // curl names its next time only if that has changed, which it has not if that call was early.
    long millis = -1;
    curl_multi_timeout(multi_, &millis);
    OnTimer(multi_, millis, this);
  }
  FinishRequests();
}

void CallLoop::FinishRequests() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
    const CURLcode code = message->data.result;
    void* own = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &own);
    curl_multi_remove_handle(multi_, message->easy_handle);
    Call& call = *static_cast<Call*>(own);
    std::erase(paused_, &call);
    if (std::optional<absl::StatusOr<HttpReply>> reply = call.transfer.value().Finish(code)) {
      Finish(call, *std::move(reply));
    } else {
      Send(call);
    }
  }
}

void CallLoop::Wake() { ::eventfd_write(alarm_.get(), 1); }

}  // namespace gapless::http
