#include "child-svc/import/route.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "child-svc/import/importer.h"
#include "child-svc/input/media_type.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

constexpr uint64_t kMaxImportBytes = uint64_t{64} << 30;

// The time for those lines of an import that have no timestamp.
absl::StatusOr<Time> DefaultTimeOf(const http::HttpRequest& request) {
  const std::vector<std::string> given = request.Params("timestamp");
  if (given.empty()) return WallNow();
  if (given.size() > 1) return absl::InvalidArgumentError("timestamp is given twice");
  int64_t millis = 0;
  if (!absl::SimpleAtoi(given.front(), &millis)) {
    return absl::InvalidArgumentError("timestamp: expected Unix milliseconds, not " +
                                      Quoted(given.front()));
  }
  return FromUnixMillis(millis);
}

}  // namespace

absl::StatusOr<http::HttpResponse> ServeImport(const Intake& intake, http::HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(ExtraLabels extra_labels, ExtraLabels::Of(request));
  GAPLESS_ASSIGN_OR_RETURN(const Time time, DefaultTimeOf(request));
  const bool is_open_metrics =
      MediaType::Parse(request.Header("Content-Type")).name == "application/openmetrics-text";
  FilteredSink sink(intake);
  Importer importer(sink, std::string(intake.child), time, {}, std::move(extra_labels),
                    is_open_metrics ? TextDialect::kOpenMetrics : TextDialect::kPrometheus);
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(
      kMaxImportBytes, [&](std::string_view chunk) { return importer.Feed(chunk); }));
  GAPLESS_ASSIGN_OR_RETURN(const ImportReport report, importer.Finish());
  intake.omissions.Add("import", Omission::kMalformed, report.malformed);
  if (!report.is_whole()) return http::HttpResponse{.code = 400, .body = report.ToText()};
  return http::HttpResponse{.code = 204};
}

}  // namespace gapless::child
