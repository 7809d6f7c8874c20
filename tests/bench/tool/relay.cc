#include "tests/bench/tool/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/base/status.h"

namespace gapless {
namespace {

using RelayClock = std::chrono::steady_clock;

constexpr size_t kChunkBytes = size_t{256} * 1024;
// With 50 ms each way, this lets 1.3 GB pass in a second.
constexpr size_t kMaxDelayedBytes = size_t{64} << 20;

// Chunks on their way. An empty one is the end.
class DelayLine {
 public:
  explicit DelayLine(Millis delay) : delay_(delay) {}

  void Put(std::string_view chunk) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return bytes_ < kMaxDelayedBytes; });
    bytes_ += chunk.size();
    chunks_.emplace_back(RelayClock::now() + delay_, chunk);
    changed_.notify_all();
  }

  std::string TakeWhenDue() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !chunks_.empty(); });
    auto [due, chunk] = std::move(chunks_.front());
    chunks_.pop_front();
    bytes_ -= chunk.size();
    changed_.notify_all();
    lock.unlock();
    std::this_thread::sleep_until(due);
    return std::move(chunk);
  }

 private:
  const Millis delay_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Instant, std::string>> chunks_;
  size_t bytes_ = 0;
};

void TurnOn(int socket, int level, int option) {
  const int on = 1;
  GAPLESS_CHECK(::setsockopt(socket, level, option, &on, sizeof on) == 0);
}

// Calls bind or connect.
bool AtLoopback(decltype(::connect) call, int socket, uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

struct Relay {
  void Accept(int listener) {
    while (true) {
      const int caller = ::accept(listener, nullptr, nullptr);
      if (caller < 0) continue;
      ++calls;
      std::thread([this, caller] { Serve(caller); }).detach();
    }
  }

  void Serve(int caller) {
    is_open.wait(false);
    std::this_thread::sleep_for(2 * delay);  // TCP's handshake.
    const int target = ::socket(AF_INET, SOCK_STREAM, 0);
    if (AtLoopback(::connect, target, target_port)) {
      const std::jthread up([&] { Pass(caller, target); });
      Pass(target, caller);
    }
    ::close(caller);
    ::close(target);
  }

  void Pass(int from, int to) {
    TurnOn(to, IPPROTO_TCP, TCP_NODELAY);
    std::vector<char> buffer(kChunkBytes);
    const auto receive = [&] {
      const ssize_t size = ::recv(from, buffer.data(), buffer.size(), 0);
      return std::string_view(buffer.data(), std::max<ssize_t>(size, 0));
    };
    if (delay == Millis(0)) {
      while (Deliver(receive(), to)) continue;
      return;
    }
    DelayLine line(delay);
    const std::jthread writer([&] {
      while (Deliver(line.TakeWhenDue(), to)) continue;
    });
    for (std::string_view chunk; !(chunk = receive()).empty();) line.Put(chunk);
    line.Put({});
  }

  // False at the end. What a closed socket does not take is dropped.
  bool Deliver(std::string_view chunk, int to) {
    if (chunk.empty()) {
      ::shutdown(to, SHUT_RDWR);
      return false;
    }
    bytes += std::max<ssize_t>(::send(to, chunk.data(), chunk.size(), MSG_NOSIGNAL), 0);
    return true;
  }

  const uint16_t target_port;
  const Millis delay;
  std::atomic<bool> is_open = false;
  std::atomic<uint64_t> calls = 0;
  std::atomic<uint64_t> bytes = 0;
};

}  // namespace

void RunRelay(uint16_t port, uint16_t target_port, Millis delay) {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  TurnOn(listener, SOL_SOCKET, SO_REUSEADDR);
  GAPLESS_CHECK(AtLoopback(::bind, listener, port) && ::listen(listener, SOMAXCONN) == 0);
  Relay relay{target_port, delay};
  std::thread([&] { relay.Accept(listener); }).detach();
  for (std::string command; std::getline(std::cin, command);) {
    const std::chrono::nanoseconds now = RelayClock::now().time_since_epoch();
    std::cout << now.count() << ' ' << relay.calls << ' ' << relay.bytes << '\n' << std::flush;
    if (command != "open") continue;
    relay.is_open = true;
    relay.is_open.notify_all();
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace gapless
