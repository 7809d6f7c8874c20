#include "child-svc/discovery/dns_provider.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <poll.h>
#include <resolv.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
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

// The search list of /etc/resolv.conf. c-ares would give up at the first domain that fails.
class SearchList {
 public:
  SearchList() {
    struct __res_state state{};
    if (res_ninit(&state) != 0) return;
    min_dots_ = state.ndots;
    for (char** domain = state.dnsrch; *domain != nullptr; ++domain) {
      if (**domain != '\0' && **domain != '.') domains_.emplace_back(*domain);
    }
    res_nclose(&state);
  }

  std::deque<std::string> NamesFor(const std::string& name) const {
    if (name.ends_with('.')) return {name};
    std::deque<std::string> names;
    for (const std::string& domain : domains_) names.push_back(absl::StrCat(name, ".", domain));
    names.insert(std::ranges::count(name, '.') >= min_dots_ ? names.begin() : names.end(), name);
    return names;
  }

 private:
  std::vector<std::string> domains_;
  int min_dots_ = 1;
};

// Tries full names in turn, until one exists.
struct DnsSearch {
  std::deque<std::string> names_left;
  // That no name exists is believed only if each of them was answered.
  int code = ARES_ENOTFOUND;
  std::string message;
  bool is_asking = false;

  static void Take(void* argument, int code, int /*timeouts*/, unsigned char* bytes, int length) {
    DnsSearch& search = *static_cast<DnsSearch*>(argument);
    search.is_asking = false;
    if (code == ARES_EDESTRUCTION) return;
    search.names_left.pop_front();
    if (code != ARES_ENOTFOUND) search.code = code;
    if (code == ARES_SUCCESS) search.message.assign(bytes, bytes + length);
    if (code == ARES_SUCCESS || code == ARES_ENODATA) search.names_left.clear();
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

  // `search` must outlast the channel.
  void AskNext(DnsSearch& search, DnsType type) {
    const std::string name = search.names_left.front();
    search.is_asking = true;
    ares_query(channel_, name.c_str(), ns_c_in, kRecordTypes[static_cast<size_t>(type)],
               DnsSearch::Take, &search);
  }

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
};

class DnsProvider : public Provider {
 public:
  DnsProvider(DnsDiscovery config, std::string servers)
      : config_(std::move(config)), servers_(std::move(servers)), last_(config_.names.size()) {}

  Finding Refresh() override {
    const std::vector<DnsSearch> searches = SearchAll();
    Finding finding;
    for (size_t i = 0; i < searches.size(); ++i) {
      const std::string& name = config_.names[i];
      if (absl::StatusOr<TargetGroup> group = TargetsOf(name, searches[i]); !group.ok()) {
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
  std::vector<DnsSearch> SearchAll() const {
    const SearchList list;
    std::vector<DnsSearch> searches;
    searches.reserve(config_.names.size());
    for (const std::string& name : config_.names) searches.push_back({list.NamesFor(name)});
    if (const int code = Run(searches); code != ARES_SUCCESS) {
      for (DnsSearch& search : searches) {
        if (!search.names_left.empty()) search.code = code;
      }
    }
    return searches;
  }

  // Returns why some are not finished.
  int Run(std::vector<DnsSearch>& searches) const {
    DnsChannel channel;
    if (const int code = channel.Open(servers_); code != ARES_SUCCESS) return code;
    const Instant deadline = MonotonicNow() + kMaxDnsRefresh;
    std::vector<DnsSearch*> open;
    auto next = searches.begin();
    while (!is_cancelled_ && MonotonicNow() < deadline) {
      std::erase_if(open, [](const DnsSearch* search) { return search->names_left.empty(); });
      while (next != searches.end() && open.size() < kMaxOpenQueries) open.push_back(&*next++);
      if (open.empty()) return ARES_SUCCESS;
      for (DnsSearch* search : open) {
        if (!search->is_asking && !search->names_left.empty()) {
          channel.AskNext(*search, config_.type);
        }
      }
      channel.WaitBriefly();
    }
    return ARES_ETIMEOUT;
  }

  absl::StatusOr<TargetGroup> TargetsOf(const std::string& name, const DnsSearch& search) const {
    if (search.code == ARES_SUCCESS) return TargetsInAnswer(search.message, name, config_);
    // That a name has no records is an answer too.
    if (search.code == ARES_ENOTFOUND || search.code == ARES_ENODATA) return TargetGroup();
    // c-ares gives this code for a server's own failure as well.
    return absl::UnavailableError(search.code == ARES_ECONNREFUSED
                                      ? "each DNS server failed, refused or cannot be reached"
                                      : ares_strerror(search.code));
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
