#include "parent-svc/status_page/parameters.h"

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/query/api_time.h"
#include "common/server/read_routes.h"

namespace gapless::status_page {
namespace {

constexpr size_t kUsualCount = 100;
constexpr size_t kMaxCount = 1000;
constexpr size_t kMaxSearchBytes = 2048;

absl::StatusOr<size_t> CountParam(const http::HttpRequest& request, const std::string& name,
                                  size_t count = kUsualCount) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, server::SingleParam(request, name));
  if (text.empty() || (absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMaxCount)) {
    return count;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is ", Quoted(text), ": expected a number from 1 to ", kMaxCount));
}

absl::StatusOr<Search> SearchParam(const http::HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, server::SingleParam(request, "search"));
  if (text.size() <= kMaxSearchBytes) return Search::Parse(text);
  return absl::InvalidArgumentError(
      absl::StrCat("search is longer than ", kMaxSearchBytes, " bytes"));
}

}  // namespace

absl::StatusOr<std::string> ChildParam(const http::HttpRequest& request,
                                       const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(std::string child, server::SingleParam(request, "child"));
  if (child.empty()) return absl::InvalidArgumentError("child is required");
  if (only_child.empty() || child == only_child) return child;
  return absl::PermissionDeniedError("the credential is bound to the child " + Quoted(only_child));
}

absl::StatusOr<size_t> ColumnsParam(const http::HttpRequest& request) {
  return CountParam(request, "columns");
}

absl::StatusOr<TimeRange> RangeParams(const http::HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string start, server::SingleParam(request, "start"));
  GAPLESS_ASSIGN_OR_RETURN(const std::string end, server::SingleParam(request, "end"));
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, query::ParseApiRange(start, end));
  if (range.Overlaps(kAllTime)) return range.Intersect(kAllTime);
  return absl::InvalidArgumentError("start and end lie outside the years 1970 to 4199");
}

absl::StatusOr<FleetQuery> FleetParams(const http::HttpRequest& request,
                                       const std::string& only_child) {
  FleetQuery query{.only_child = only_child};
  GAPLESS_ASSIGN_OR_RETURN(query.search, SearchParam(request));
  GAPLESS_ASSIGN_OR_RETURN(query.limit, CountParam(request, "limit"));
  GAPLESS_ASSIGN_OR_RETURN(const std::string only, server::SingleParam(request, "only"));
  query.only_with_losses = only == "lost";
  if (only.empty() || query.only_with_losses || page::v1::ChildState_Parse(only, &query.state)) {
    return query;
  }
  return absl::InvalidArgumentError("only is " + Quoted(only) +
                                    ": expected lost, or a state such as CHILD_STATE_PAUSED");
}

absl::StatusOr<ChartQuery> ChartListParams(const http::HttpRequest& request,
                                           const std::string& only_child) {
  ChartQuery query;
  GAPLESS_ASSIGN_OR_RETURN(query.child, ChildParam(request, only_child));
  GAPLESS_ASSIGN_OR_RETURN(query.search, SearchParam(request));
  GAPLESS_ASSIGN_OR_RETURN(query.page, CountParam(request, "page", 1));
  GAPLESS_ASSIGN_OR_RETURN(query.gap_range, RangeParams(request));
  GAPLESS_ASSIGN_OR_RETURN(const std::string reason, server::SingleParam(request, "reason"));
  if (int64_t number = 0; absl::SimpleAtoi(reason, &number))
    query.gap_reason = GapReasonFrom(number);
  if (reason.empty() || query.gap_reason) return query;
  return absl::InvalidArgumentError("reason is " + Quoted(reason) +
                                    ": expected the number of a GapReason");
}

absl::StatusOr<PlotQuery> PlotParams(const http::HttpRequest& request,
                                     const std::string& only_child) {
  PlotQuery query;
  GAPLESS_ASSIGN_OR_RETURN(query.child, server::SingleParam(request, "child"));
  if (!query.child.empty()) GAPLESS_RETURN_IF_ERROR(ChildParam(request, only_child).status());
  GAPLESS_ASSIGN_OR_RETURN(query.text, server::SingleParam(request, "query"));
  if (query.text.empty()) return absl::InvalidArgumentError("query is required");
  if (!IsValidUtf8(query.text)) return absl::InvalidArgumentError("query is not valid UTF-8");
  GAPLESS_ASSIGN_OR_RETURN(query.range, RangeParams(request));
  GAPLESS_ASSIGN_OR_RETURN(query.columns, ColumnsParam(request));
  GAPLESS_ASSIGN_OR_RETURN(const std::string view, server::SingleParam(request, "view"));
  query.is_rate = view == "rate";
  if (view.empty() || query.is_rate) return query;
  return absl::InvalidArgumentError("view is " + Quoted(view) + ": expected rate, or nothing");
}

}  // namespace gapless::status_page
