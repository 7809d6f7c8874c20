#include "common/http/http.h"

#include "absl/strings/cord.h"
#include "common/base/status.h"

namespace gapless::http {
namespace {

constexpr const char* kCodePayload = "gapless/http-code";

int HttpCodeOf(const absl::Status& error) {
  if (const auto code = error.GetPayload(kCodePayload)) return std::stoi(std::string(*code));
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAlreadyExists:
      return 409;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

absl::Status HttpError(int code, std::string_view message) {
  absl::Status error = absl::InvalidArgumentError(ToAbsl(message));
  // From a view, since clang and GCC name the constructor that takes a string differently.
  error.SetPayload(kCodePayload, absl::Cord(absl::string_view(absl::StrCat(code))));
  return error;
}

HttpResponse ErrorResponse(const absl::Status& error) {
  HttpResponse response{.code = HttpCodeOf(error), .body = absl::StrCat(error.message(), "\n")};
  if (response.code == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace gapless::http
