#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/http/client/call_loop.h"
#include "common/kubernetes/parser.h"
#include "common/kubernetes/selection.h"

namespace gapless::kubernetes {

inline constexpr int kPageObjects = 100;
inline constexpr uint64_t kMaxPageBytes = 64 * kMiB;
inline constexpr uint64_t kMaxEventBytes = 8 * kMiB;

// The two calls about one selection, over a connection that it keeps. A call fails with Aborted if
// the server no longer has the version that was asked for, and with Unavailable or DeadlineExceeded
// if it could not be reached.
class ApiClient {
 public:
  using EventSink = std::function<absl::Status(WatchEvent)>;

  // The URL of `server` may have a path, under which the API is.
  ApiClient(http::HttpEndpoint server, Selection selection);

  // `next` is from the page before, or empty for the first.
  absl::StatusOr<Page> List(const std::string& next);
  // Gives `sink` what has happened since `version`, and what happens for `length` from now on.
  absl::Status Watch(const std::string& version, std::chrono::seconds length,
                     const EventSink& sink);
  void PauseUntil(Instant until);

  // From any thread. The call or pause under way, and all later ones, end at once.
  void Cancel();
  bool is_cancelled() const { return is_cancelled_; }

 private:
  absl::Status Get(std::string query, http::HttpCall call);
  absl::Status TakeEvent(std::string_view line, const EventSink& sink) const;
  absl::Status StatusOf(const ApiError& error) const;

  const Selection selection_;
  http::HttpEndpoint endpoint_;
  http::CallLoop loop_;
  http::KeptConnection connection_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace gapless::kubernetes
