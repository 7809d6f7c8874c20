#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/base/time.h"
#include "common/http/tls_context.h"

struct ssl_st;

namespace gapless::child::netdata {

// An accepted, non-blocking connection, in clear or over TLS. One thread uses it, but any may Cut
// it. A call that is not done by its deadline fails with DeadlineExceeded.
class Socket {
 public:
  explicit Socket(FileDescriptor fd);

  // The peer's, without the port.
  const std::string& address() const { return address_; }

  // Looks at the first byte, so that a peer with the wrong idea of TLS gets a clear error.
  // `context` is null for a listener in clear.
  absl::Status Accept(const http::TlsContext& context, Instant deadline);
  // Some bytes, which are valid until the next call. The end of the input is an error.
  absl::StatusOr<std::string_view> Read(Instant deadline);
  // Over TLS, one call with up to 16 KiB makes one record.
  absl::Status Write(std::string_view bytes, Instant deadline);
  // Ends the connection, and so makes the calls above fail.
  void Cut() const;

 private:
  // Waits until the call that returned `result` is worth another try. `events` are those that it
  // needs in clear.
  absl::Status AwaitRetry(int64_t result, int16_t events, Instant deadline);

  FileDescriptor fd_;
  std::string address_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  std::string buffer_;
};

}  // namespace gapless::child::netdata
