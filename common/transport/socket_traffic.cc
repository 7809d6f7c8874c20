#include "common/transport/socket_traffic.h"

#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>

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

std::map<std::string, uint64_t> CountReceivedBytes() {
  std::map<std::string, uint64_t> bytes;
  std::error_code error;
  for (std::filesystem::directory_iterator it("/proc/self/fd", error), end; !error && it != end;
       it.increment(error)) {
    int fd = -1;
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (absl::SimpleAtoi(it->path().filename().native(), &fd) &&
        ::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
      bytes[PeerOfSocket(fd)] += info.tcpi_bytes_received;
    }
  }
  return bytes;
}

}  // namespace

uint64_t SocketTraffic::BytesFrom(const std::string& peer) {
  if (!bytes_) bytes_ = CountReceivedBytes();
  const auto it = bytes_->find(peer);
  return it == bytes_->end() ? 0 : it->second;
}

}  // namespace gapless::transport
