#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/status.h"
#include "common/query/scan.h"
#include "gapless/v1/admin.pb.h"

// The fields that several RPCs share, to and from our types.
namespace gapless::admin {

void PutTime(Time time, google::protobuf::Timestamp& timestamp);
void PutSeconds(double seconds, google::protobuf::Duration& duration);
// Rounds down to the millisecond. `field` is for the error.
absl::StatusOr<Time> GetTime(const google::protobuf::Timestamp& timestamp, std::string_view field);

// From the inclusive and optional fields start and end.
template <typename Request>
absl::StatusOr<TimeRange> GetRange(const Request& request) {
  Time first = kAllTime.first();
  Time last = kAllTime.before;
  if (request.has_start()) {
    GAPLESS_ASSIGN_OR_RETURN(first, GetTime(request.start(), "start"));
  }
  if (request.has_end()) {
    GAPLESS_ASSIGN_OR_RETURN(last, GetTime(request.end(), "end"));
  }
  if (request.has_start() && last < first) return absl::InvalidArgumentError("end is before start");
  return TimeRange::Closed(first, last).Intersect(kAllTime);
}

// From the fields child and match, and start and end where the request has them.
template <typename Request>
absl::StatusOr<query::Query> GetQuery(const Request& request) {
  query::Query query{.child = request.child()};
  const std::vector<std::string> selectors(request.match().begin(), request.match().end());
  GAPLESS_RETURN_IF_ERROR(query.SetSelectors(selectors));
  if constexpr (requires { request.start(); }) {
    GAPLESS_ASSIGN_OR_RETURN(query.range, GetRange(request));
  }
  return query;
}

// A size of 0 is the default, and one past the limit is the limit.
size_t PageSize(size_t asked, size_t usual, size_t limit);

// A page of a list or a query ends at about this size, so that it fits gRPC's usual limit.
inline constexpr size_t kMaxPageBytes = size_t{2} << 20;

std::string ToPageToken(const query::ScanPosition& position);
absl::StatusOr<query::ScanPosition> FromPageToken(const std::string& token);

// NotFound, unless `child` is empty or the store has it.
absl::Status CheckChild(const store::ReadView& view, const std::string& child);
absl::Status CheckChild(store::Store& store, const std::string& child);

// For a call that changes a child. FindCopy takes only one that is not collected here.
absl::StatusOr<store::ChildStore*> FindChild(store::WriteTxn& transaction,
                                             const std::string& child);
absl::StatusOr<store::ChildStore*> FindCopy(store::WriteTxn& transaction, const std::string& child);

// A chart's labels as a selector, such as up{job="node"}.
std::string ChartSelector(const Labels& labels);

}  // namespace gapless::admin
