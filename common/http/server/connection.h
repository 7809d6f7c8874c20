#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/base/time.h"
#include "common/http/http.h"
#include "common/http/server/event.h"
#include "common/http/server/tls_session.h"

namespace gapless {

// A client's socket, with buffered input. A wait fails when the client stalls or the server stops.
// One thread uses it at a time.
class Connection {
 public:
  static constexpr Millis kStallTimeout = std::chrono::seconds(60);
  static constexpr Millis kPauseLimit = std::chrono::seconds(10);

  // `socket` is non-blocking, and `stop` outlives the connection. Without `tls` it is plain.
  Connection(FileDescriptor socket, const Event* stop, TlsContext tls);

  int fd() const { return socket_.get(); }
  std::string_view buffered() const { return std::string_view(buffer_).substr(consumed_); }
  absl::Status CheckRunning() const;
  bool HasClientClosed() const;
  HttpCaller Caller() const;
  // What poll() must see before Receive() can get further.
  int awaited() const;
  // The client has begun in clear where TLS is due. What is written to it goes in clear.
  bool lacks_tls() const { return due_tls_ && !buffered().empty(); }

  // Adds what has arrived to the buffer, without waiting. False once the input has ended.
  bool Receive();

  // Waits for at least one byte, so the end of the input is an error. The result is valid until
  // the next call.
  absl::StatusOr<std::string_view> Read(size_t max_bytes);
  // `is_in_the_way` is as in HttpResponse.
  absl::Status Write(std::string_view bytes, const std::function<bool()>& is_in_the_way = nullptr);
  // As send(): it takes what it can without waiting.
  ssize_t TryWrite(std::string_view bytes);

  void DropInput() { consumed_ = buffer_.size(); }
  void ShrinkBuffer();
  void EndOutput();

 private:
  absl::Status Await(int events, const std::function<bool()>& is_in_the_way = nullptr);
  // False while there is nothing to tell by.
  bool BeginTlsIfSpoken();

  FileDescriptor socket_;
  const Event* stop_;
  TlsContext due_tls_;  // Until the client's first byte starts a session.
  std::optional<TlsSession> tls_;
  std::string buffer_;
  size_t consumed_ = 0;
};

}  // namespace gapless
