#pragma once

#include <array>
#include <string_view>

#include "absl/status/status.h"

namespace gapless::query_api {

// A kind of error of Prometheus's API.
struct Failure {
  std::string_view type;  // Its errorType.
  int http_code = 0;
};

inline constexpr Failure kBadData{"bad_data", 400};
inline constexpr Failure kExecution{"execution", 422};
inline constexpr Failure kCanceled{"canceled", 499};
inline constexpr Failure kInternal{"internal", 500};
inline constexpr Failure kTimeout{"timeout", 503};
inline constexpr Failure kUnavailable{"unavailable", 503};
inline constexpr std::array kFailures{kBadData,  kExecution, kCanceled,
                                      kInternal, kTimeout,   kUnavailable};

inline Failure FailureOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kUnimplemented:
      return kBadData;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kResourceExhausted:
      return kExecution;
    case absl::StatusCode::kCancelled:
      return kCanceled;
    case absl::StatusCode::kDeadlineExceeded:
      return kTimeout;
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kUnavailable:
      return kUnavailable;
    default:
      return kInternal;
  }
}

}  // namespace gapless::query_api
