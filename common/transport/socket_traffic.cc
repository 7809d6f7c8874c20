#include "common/transport/socket_traffic.h"

#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace gapless::transport {
namespace {

// As gRPC writes it. Empty for what is no connected socket.
std::string PeerOfSocket(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getpeername(fd, generic, &size) != 0 ||
      ::getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  absl::string_view name = host.data();
  const bool is_ipv4 = address.ss_family == AF_INET || absl::ConsumePrefix(&name, "::ffff:");
  return absl::StrCat(is_ipv4 ? "" : "[", name, is_ipv4 ? ":" : "]:", port.data());
}

void Add(const tcp_info& info, bool is_ipv6, SocketTraffic::Figures& figures) {
  // With TCP's timestamps, and some room for its other options.
  const uint64_t header_bytes = is_ipv6 ? 76 : 56;
  figures.received += info.tcpi_bytes_received;
  figures.on_link += info.tcpi_bytes_received + info.tcpi_bytes_sent +
                     header_bytes * (uint64_t{info.tcpi_segs_in} + info.tcpi_segs_out);
  // The least is the highest number there is until the first has been measured.
  figures.round_trip = {.least = Millis(std::min(info.tcpi_min_rtt, info.tcpi_rtt) / 1000),
                        .lately = Millis(info.tcpi_rtt / 1000)};
}

std::map<std::string, SocketTraffic::Figures> ReadAllSockets() {
  std::map<std::string, SocketTraffic::Figures> figures;
  std::error_code error;
  for (std::filesystem::directory_iterator it("/proc/self/fd", error), end; !error && it != end;
       it.increment(error)) {
    int fd = -1;
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (absl::SimpleAtoi(it->path().filename().native(), &fd) &&
        ::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
      const std::string peer = PeerOfSocket(fd);
      Add(info, peer.starts_with('['), figures[peer]);
      figures[peer].sockets.push_back(fd);
    }
  }
  return figures;
}

}  // namespace

SocketTraffic::Figures SocketTraffic::With(const std::string& peer) {
  if (!figures_) figures_ = ReadAllSockets();
  if (const auto it = figures_->find(peer); it != figures_->end()) return it->second;
  if (peer.starts_with('[') || std::ranges::none_of(peer, absl::ascii_isalpha)) return {};
  const std::string port = peer.substr(peer.rfind(':') + 1);
  const auto it = std::ranges::find_if(
      *figures_, [&](const auto& entry) { return entry.first.ends_with(":" + port); });
  return it == figures_->end() ? Figures() : it->second;
}

void SocketTraffic::KeepAlive(const std::string& peer, Millis idleness) {
  constexpr int kSecondsBetweenTries = 20;
  for (const int fd : With(peer).sockets) {
    // Without one, the next round finds the connection gone and dials again.
    const auto set = [fd](int level, int option, int value) {
      std::ignore = ::setsockopt(fd, level, option, &value, sizeof(value));
    };
    set(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idleness / std::chrono::seconds(1)));
    set(IPPROTO_TCP, TCP_KEEPINTVL, kSecondsBetweenTries);
    // gRPC's listeners set this, and then one lost probe would end the connection.
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
  }
}

}  // namespace gapless::transport
