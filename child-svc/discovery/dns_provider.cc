#include "child-svc/discovery/dns_provider.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "child-svc/discovery/dns_answer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

constexpr int kQueryTimeoutMillis = 2000;
constexpr int kQueryTries = 2;
constexpr int kCancelCheckMillis = 50;
// More at once would overflow the buffers of a socket or of a small server.
constexpr size_t kMaxOpenQueries = 64;
constexpr Millis kMaxDnsRefresh = std::chrono::seconds(30);

// In the order of DnsType.
constexpr std::array kRecordTypes = {ns_t_srv, ns_t_a, ns_t_aaaa, ns_t_mx, ns_t_ns};

struct DnsReply {
  int code = ARES_ETIMEOUT;
  std::string message;
  size_t* open_queries = nullptr;

  static void Take(void* argument, int code, int /*timeouts*/, unsigned char* bytes, int length) {
    DnsReply& reply = *static_cast<DnsReply*>(argument);
    --*reply.open_queries;
    if (code != ARES_EDESTRUCTION) reply.code = code;
    if (code == ARES_SUCCESS) reply.message.assign(bytes, bytes + length);
  }
};

// Lasts for one refresh, so a change to /etc/resolv.conf applies to the next.
class DnsChannel {
 public:
  DnsChannel() = default;
  DnsChannel(const DnsChannel&) = delete;
  DnsChannel& operator=(const DnsChannel&) = delete;
  ~DnsChannel() {
    if (channel_ != nullptr) ares_destroy(channel_);
  }

  int Open(const std::string& servers) {
    ares_options options{};
    options.timeout = kQueryTimeoutMillis;
    options.tries = kQueryTries;
    options.sock_state_cb_data = &events_;
    options.sock_state_cb = [](void* data, ares_socket_t socket, int reads, int writes) {
      Events& events = *static_cast<Events*>(data);
      events[socket] =
          static_cast<int16_t>((reads != 0 ? POLLIN : 0) | (writes != 0 ? POLLOUT : 0));
      if (events[socket] == 0) events.erase(socket);
    };
    const int code = ares_init_options(
        &channel_, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (code != ARES_SUCCESS || servers.empty()) return code;
    return ares_set_servers_ports_csv(channel_, servers.c_str());
  }

  // `reply` must outlast the channel.
  void Ask(const std::string& name, DnsType type, DnsReply& reply) {
    reply.open_queries = &open_queries_;
    ++open_queries_;
    ares_search(channel_, name.c_str(), ns_c_in, kRecordTypes[static_cast<size_t>(type)],
                DnsReply::Take, &reply);
  }

  size_t open_queries() const { return open_queries_; }

  void WaitBriefly() {
    std::vector<pollfd> sockets;
    sockets.reserve(events_.size());
    for (const auto& [socket, events] : events_) sockets.push_back({socket, events, 0});
    ::poll(sockets.data(), sockets.size(), kCancelCheckMillis);
    for (const pollfd& socket : sockets) {
      ares_process_fd(channel_, (socket.revents & ~POLLOUT) != 0 ? socket.fd : ARES_SOCKET_BAD,
                      (socket.revents & POLLOUT) != 0 ? socket.fd : ARES_SOCKET_BAD);
    }
  }

 private:
  using Events = std::map<ares_socket_t, int16_t>;

  ares_channel channel_ = nullptr;
  Events events_;
  size_t open_queries_ = 0;
};

class DnsProvider : public Provider {
 public:
  DnsProvider(DnsDiscovery config, std::string servers)
      : config_(std::move(config)), servers_(std::move(servers)), last_(config_.names.size()) {}

  Finding Refresh() override {
    const std::vector<DnsReply> replies = AskAll();
    Finding finding;
    for (size_t i = 0; i < replies.size(); ++i) {
      const std::string& name = config_.names[i];
      if (absl::StatusOr<TargetGroup> group = TargetsOf(name, replies[i]); !group.ok()) {
        last_[i].errors = {
            absl::StrCat("cannot look up ", Quoted(name), ": ", group.status().message())};
      } else if (group->targets.empty()) {
        last_[i] = {};
      } else {
        last_[i] = {{std::make_shared<TargetGroup>(*std::move(group))}};
      }
      finding.Add(last_[i]);
    }
    return finding;
  }

  Millis interval() const override { return config_.refresh_interval; }
  bool is_remote() const override { return true; }
  void Cancel() override { is_cancelled_ = true; }

 private:
  std::vector<DnsReply> AskAll() const {
    std::vector<DnsReply> replies(config_.names.size());
    {
      DnsChannel channel;
      if (const int code = channel.Open(servers_); code != ARES_SUCCESS) {
        return std::vector<DnsReply>(replies.size(), {.code = code});
      }
      const Instant deadline = MonotonicNow() + kMaxDnsRefresh;
      size_t asked = 0;
      while (!is_cancelled_ && MonotonicNow() < deadline) {
        for (; asked < replies.size() && channel.open_queries() < kMaxOpenQueries; ++asked) {
          channel.Ask(config_.names[asked], config_.type, replies[asked]);
        }
        if (channel.open_queries() == 0) break;
        channel.WaitBriefly();
      }
    }
    return replies;
  }

  absl::StatusOr<TargetGroup> TargetsOf(const std::string& name, const DnsReply& reply) const {
    if (reply.code == ARES_SUCCESS) return TargetsInAnswer(reply.message, name, config_);
    // That a name has no records is an answer too.
    if (reply.code == ARES_ENOTFOUND || reply.code == ARES_ENODATA) return TargetGroup();
    // c-ares gives this code for a server's own failure as well.
    return absl::UnavailableError(reply.code == ARES_ECONNREFUSED
                                      ? "each DNS server failed, refused or cannot be reached"
                                      : ares_strerror(reply.code));
  }

  const DnsDiscovery config_;
  const std::string servers_;
  std::vector<Finding> last_;  // For each name.
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace

std::unique_ptr<Provider> MakeDnsProvider(DnsDiscovery config, std::string servers) {
  return std::make_unique<DnsProvider>(std::move(config), std::move(servers));
}

}  // namespace gapless::child
