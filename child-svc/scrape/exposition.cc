#include "child-svc/scrape/exposition.h"

#include <optional>

#include "child-svc/input/media_type.h"
#include "child-svc/scrape/protobuf_exposition.h"
#include "child-svc/scrape/shown_name.h"
#include "child-svc/scrape/text_exposition.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// The versions of one format are read alike.
std::optional<ScrapeProtocol> ProtocolOf(std::string_view type) {
  if (type == "text/plain") return ScrapeProtocol::kPrometheusText100;
  if (type == "application/openmetrics-text") return ScrapeProtocol::kOpenMetricsText100;
  if (type == "application/vnd.google.protobuf") return ScrapeProtocol::kPrometheusProto;
  return std::nullopt;
}

absl::StatusOr<Exposition> ReadAs(ScrapeProtocol protocol, std::string_view body,
                                  TargetSeries& series) {
  if (protocol == ScrapeProtocol::kPrometheusProto) return ReadProtobufExposition(body, series);
  const bool is_open = protocol == ScrapeProtocol::kOpenMetricsText001 ||
                       protocol == ScrapeProtocol::kOpenMetricsText100;
  return ReadTextExposition(body, is_open ? TextDialect::kOpenMetrics : TextDialect::kPrometheus,
                            series);
}

}  // namespace

absl::Status Exposition::Skip(const absl::Status& fault, std::string_view place) {
  if (absl::IsOutOfRange(fault)) return fault;
  if (bad_lines++ == 0) first_bad_line = absl::StrCat(ToAbsl(place), ": ", fault.message());
  if (bad_lines <= kMaxBadLinesPerScrape) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("more bad lines than the limit of ",
                                            kMaxBadLinesPerScrape, "; ", first_bad_line));
}

absl::StatusOr<Exposition> ReadExposition(std::string_view body, std::string_view content_type,
                                          TargetSeries& series) {
  const TargetSettings& target = series.target();
  if (body.empty() && !target.is_from_flag) return Exposition();
  const std::string type = MediaType::Parse(content_type).name;
  std::optional<ScrapeProtocol> protocol = ProtocolOf(type);
  if (!protocol) protocol = target.job->fallback_protocol;
  if (!protocol) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the Content-Type names no format of metrics, and the job has no fallback_scrape_protocol; "
        "it is ",
        type.empty() ? "missing" : ShownName(type)));
  }
  GAPLESS_ASSIGN_OR_RETURN(Exposition exposition, ReadAs(*protocol, body, series));
  if (series.counts().kept > target.max_samples()) {
    return absl::OutOfRangeError(absl::StrCat("more samples than the limit ",
                                              target.is_from_flag ? "max_samples" : "sample_limit",
                                              " of ", target.max_samples()));
  }
  if (series.counts().samples == 0 && exposition.bad_lines > 0) {
    return absl::InvalidArgumentError("the body has no metrics; " + exposition.first_bad_line);
  }
  return exposition;
}

}  // namespace gapless::child
