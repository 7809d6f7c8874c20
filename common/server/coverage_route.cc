#include "common/server/coverage_route.h"

#include <google/protobuf/util/json_util.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "common/admin/coverage.h"
#include "common/admin/fields.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/query/coverage_csv.h"
#include "common/server/read_routes.h"

namespace gapless::server {
namespace {

constexpr size_t kJsonPieceBytes = size_t{64} * 1024;
// One chart with all the spans that it may have, as a message and as text.
constexpr size_t kEntryBytes = size_t{6} << 20;

absl::Status WriteCoverageJson(coverage::Survey& survey, const http::ByteSink& write) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string text = "{\"charts\":[";
  for (const char* separator = "\n";; separator = ",\n") {
    GAPLESS_ASSIGN_OR_RETURN(const auto chart, survey.Next());
    if (!chart) return write(text + "\n]}\n");
    v1::ChartCoverage entry;
    admin::PutCoverage(*chart, entry);
    std::string json;
    if (const auto status = MessageToJsonString(entry, &json, options); !status.ok()) {
      return absl::InternalError(status.ToString());
    }
    text.append(separator).append(json);
    if (text.size() >= kJsonPieceBytes) GAPLESS_RETURN_IF_ERROR(write(std::exchange(text, {})));
  }
}

// COVERAGE_STATE_NOT_COLLECTED is not_collected.
std::string PlainName(std::string_view name) {
  name.remove_prefix(name.find('_', name.find('_') + 1) + 1);
  return absl::AsciiStrToLower(ToAbsl(name));
}

std::string ReasonName(coverage::Cause cause) {
  if (cause.gap) return PlainName(v1::GapReason_Name(static_cast<v1::GapReason>(*cause.gap)));
  if (cause.reason == coverage::Reason::kNone) return "";
  return PlainName(v1::CoverageReason_Name(static_cast<v1::CoverageReason>(cause.reason)));
}

absl::Status WriteCoverageCsv(coverage::Survey& survey, const http::ByteSink& write) {
  query::CoverageCsv csv(write);
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto chart, survey.Next());
    if (!chart) return csv.Finish();
    const std::string name = chart->chart.empty() ? "" : admin::ChartSelector(chart->chart);
    GAPLESS_RETURN_IF_ERROR(
        csv.BeginChart(chart->position.child, name, chart->range, chart->samples));
    for (const auto& [range, cause] : chart->spans) {
      const auto state = static_cast<v1::CoverageState>(cause.state);
      GAPLESS_RETURN_IF_ERROR(csv.AddSpan(range, PlainName(v1::CoverageState_Name(state)),
                                          ReasonName(cause), coverage::Explain(cause)));
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<Millis>> MaxIntervalParam(const http::HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, SingleParam(request, "max_interval"));
  if (text.empty()) return std::nullopt;
  const std::optional<Millis> interval = ParseDuration(text);
  if (interval > Millis(0)) return interval;
  return absl::InvalidArgumentError("max_interval is " + Quoted(text) +
                                    ": expected a duration of at least 1ms, such as 90s or 1h30m");
}

absl::StatusOr<http::HttpResponse> ServeCoverage(
    store::Store& store, std::shared_ptr<const replication::NodeStatus> status,
    query::ReadMemory& memory, const http::HttpRequest& request, const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const bool is_csv, AsksForCsv(request, "json"));
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<Millis> max_interval, MaxIntervalParam(request));
  GAPLESS_ASSIGN_OR_RETURN(ChargedQuery asked,
                           QueryParams(store, memory, request, only_child,
                                       coverage::Survey::kWorkingBytes + kEntryBytes));
  http::HttpResponse response{.content_type = "application/json",
                              .is_in_the_way = [&memory] { return memory.is_short(); }};
  if (is_csv) OfferAsCsv("gapless-coverage.csv", response);
  response.stream = [&store, &request, status = std::move(status), asked = std::move(asked),
                     max_interval, is_csv](const http::ByteSink& write) {
    coverage::Survey survey(store, *status, {asked.query, max_interval, WallNow(), [&request] {
                                               return request.IsAbandoned();
                                             }});
    return is_csv ? WriteCoverageCsv(survey, write) : WriteCoverageJson(survey, write);
  };
  return response;
}

}  // namespace gapless::server
