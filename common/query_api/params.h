#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/http/http.h"

namespace gapless::query_api {

// An InvalidArgument in the form of Prometheus's.
absl::Status InvalidParam(std::string_view name, std::string_view fault);

// Reads seconds with any fraction, or a duration such as 1h30m. It drops parts of a millisecond.
std::optional<Millis> ParseApiDuration(std::string_view text);

// The parameters of a request, as Prometheus reads them: the first of a name counts, and one that
// is empty is absent. Each error names its parameter.
class Params {
 public:
  explicit Params(const http::HttpRequest& request) : request_(request) {}

  std::string Text(std::string_view name) const;
  std::vector<std::string> All(std::string_view name) const { return request_.Params(name); }
  absl::StatusOr<std::optional<int64_t>> Integer(std::string_view name) const;
  absl::StatusOr<std::optional<Millis>> Duration(std::string_view name) const;
  // A time to evaluate at. Without `absent`, it must be given.
  absl::StatusOr<Time> Moment(std::string_view name, std::optional<Time> absent = {}) const;

  // From `limit`. SIZE_MAX if there is none.
  absl::StatusOr<size_t> Limit() const;
  // From `start` to `end`, which are both included and both optional. It may run backwards.
  absl::StatusOr<TimeRange> Range() const;

 private:
  const http::HttpRequest& request_;
};

}  // namespace gapless::query_api
