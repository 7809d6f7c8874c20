#pragma once

#include <string>

#include "common/base/mutex.h"
#include "common/http/client/client.h"
#include "parent-svc/forward/receiver_options.h"
#include "prometheus/remote.pb.h"

namespace gapless::forward {

class RecentMetadata;
struct WriteV2;

// What came of one request.
struct Answer {
  bool ok() const { return code / 100 == 2; }
  // Remote write says to repeat such a request, though some receivers answer so for one sample.
  bool is_temporary() const { return code == 0 || code == 408 || code == 429 || code >= 500; }

  int code = 0;        // 0 without a reply.
  std::string reason;  // The code and the receiver's words, or why there is no reply.
  Millis retry_after{0};
};

// One connection to a receiver, for one thread.
class ReceiverClient {
 public:
  virtual ~ReceiverClient() = default;

  // Both fail only when the service stops.
  virtual absl::StatusOr<Answer> Post(const prompb::WriteRequest& request) = 0;
  virtual absl::Status Pause(Millis pause) = 0;

  virtual Instant Now() const = 0;
};

class HttpReceiverClient final : public ReceiverClient {
 public:
  // Both must outlive it.
  HttpReceiverClient(const ReceiverOptions& options, const RecentMetadata& metadata)
      : options_(options),
        metadata_(metadata),
        http_(options.endpoint),
        url_(options.endpoint.Redacted()) {}

  absl::StatusOr<Answer> Post(const prompb::WriteRequest& request) override;
  absl::Status Pause(Millis pause) override;
  Instant Now() const override;

  // From any thread.
  void Cancel();

 private:
  // `v2` is null for a message of 1.0.
  absl::StatusOr<Answer> Send(const std::string& message, const WriteV2* v2);

  const ReceiverOptions& options_;
  const RecentMetadata& metadata_;
  http::HttpClient http_;
  const std::string url_;
  std::string redirected_to_;  // As last logged.

  Mutex mutex_;
  CondVar cancelled_;
  bool is_cancelled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless::forward
