#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/http/tls_context.h"

struct ssl_st;

namespace gapless {

// The server's end of TLS on a non-blocking socket. The handshake is part of the first reads, so
// nothing ever waits. SIGPIPE must be ignored.
class TlsSession {
 public:
  TlsSession(const TlsContext& context, int socket);

  // As recv() and send(). After EAGAIN, wait for awaited() and repeat the call.
  ssize_t Receive(std::span<char> buffer);
  ssize_t Send(std::string_view bytes);
  // POLLIN or POLLOUT: either call may need either.
  int awaited() const { return awaited_; }

  // One try at telling the client that nothing was cut off.
  void Close();

  // The client's certificate and those that it sent along, unverified. Empty without one.
  std::string PeerChainPem() const;

 private:
  ssize_t Outcome(int result);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  int awaited_;
  bool has_failed_ = false;
};

}  // namespace gapless
