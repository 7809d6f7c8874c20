#include "common/http/server/listen_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/status.h"

namespace gapless::http {
namespace {

bool SetOption(const FileDescriptor& fd, int level, int name, int value) {
  return setsockopt(fd.get(), level, name, &value, sizeof(value)) == 0;
}

// Accepted sockets inherit TCP_NODELAY. [::] takes IPv4 too, whatever the system's default.
bool Listen(const FileDescriptor& fd, const addrinfo& address) {
  return fd.valid() && SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
         SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
         (address.ai_family != AF_INET6 || SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
         bind(fd.get(), address.ai_addr, address.ai_addrlen) == 0 &&
         listen(fd.get(), SOMAXCONN) == 0;
}

uint16_t PortOf(const FileDescriptor& fd) {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof(address);
  GAPLESS_CHECK(getsockname(fd.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return ntohs(address.sin6_port);
}

}  // namespace

absl::StatusOr<ListenSocket> ListenSocket::Open(const HostPort& address) {
  const std::string failure = absl::StrCat("cannot listen on ", address.ToString());
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int resolved =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (resolved != 0)
    return absl::NotFoundError(absl::StrCat(failure, ": ", gai_strerror(resolved)));
  const absl::Cleanup release = [found] { freeaddrinfo(found); };
  int error = 0;
  // Stop at an address that is in use. Binding the host's next address would hide that another
  // process answers under the same name.
  for (const addrinfo* at = found; at != nullptr && error != EADDRINUSE; at = at->ai_next) {
    FileDescriptor opened(socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (Listen(opened, *at)) {
      const uint16_t bound = PortOf(opened);
      return ListenSocket{std::move(opened), bound};
    }
    error = errno;
  }
  return absl::ErrnoToStatus(error, failure);
}

}  // namespace gapless::http
