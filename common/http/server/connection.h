#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "common/http/http.h"

namespace gapless::http {

// The bytes to and from one client, with buffered input. One thread uses a connection at a time.
// A call that waits fails when the client stalls or the server stops.
class Connection {
 public:
  virtual ~Connection() = default;

  // The input that has arrived and has not been consumed. Valid until more arrives.
  std::string_view buffered() const { return std::string_view(input_).substr(consumed_); }
  void Consume(size_t size) { consumed_ += size; }

  // Waits for more input, so the end of the input is an error.
  virtual absl::Status Receive() = 0;
  // `is_in_the_way` is as in HttpResponse, and may be empty.
  virtual absl::Status Write(std::string_view bytes,
                             const std::function<bool()>& is_in_the_way) = 0;

  // Fails once the server is stopping.
  virtual absl::Status CheckRunning() const = 0;
  virtual bool HasClientClosed() = 0;
  virtual HttpCaller Caller() = 0;

 protected:
  void AddInput(std::string_view bytes) {
    input_.erase(0, std::exchange(consumed_, 0));
    input_ += bytes;
  }
  void ShrinkInput() {
    AddInput({});
    input_.shrink_to_fit();
  }

 private:
  std::string input_;
  size_t consumed_ = 0;
};

}  // namespace gapless::http
