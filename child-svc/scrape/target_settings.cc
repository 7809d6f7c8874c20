#include "child-svc/scrape/target_settings.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/model/series_name.h"

namespace gapless::child {
namespace {

std::string MediaTypeOf(ScrapeProtocol protocol, const ScrapeJob& job) {
  const std::string escaping = ";escaping=" + job.name_escaping;
  switch (protocol) {
    case ScrapeProtocol::kPrometheusProto:
      // Prometheus names no escaping here, and gets underscores. Where it would ask for text, the
      // child must still get the names that text has.
      return "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;"
             "encoding=delimited" +
             (job.histograms.is_native_implied ? escaping : "");
    case ScrapeProtocol::kOpenMetricsText100:
      return "application/openmetrics-text;version=1.0.0" + escaping;
    case ScrapeProtocol::kOpenMetricsText001:
      return "application/openmetrics-text;version=0.0.1";
    case ScrapeProtocol::kPrometheusText100:
      return "text/plain;version=1.0.0" + escaping;
    case ScrapeProtocol::kPrometheusText004:
      break;
  }
  return "text/plain;version=0.0.4";
}

std::string AcceptOf(const ScrapeJob& job) {
  std::string accept;
  size_t weight = job.protocols.size() + 1;
  for (const ScrapeProtocol protocol : job.protocols) {
    absl::StrAppend(&accept, MediaTypeOf(protocol, job), ";q=0.", weight--, ",");
  }
  return absl::StrCat(accept, "*/*;q=0.", weight);
}

uint64_t LimitOr(uint64_t limit, uint64_t usual) { return limit == 0 ? usual : limit; }

}  // namespace

TargetSettings TargetSettings::Of(const ScrapeTarget& target, Millis default_interval) {
  constexpr uint64_t kUnlimited = std::numeric_limits<int64_t>::max();
  ScrapeJob job{
      .name = target.job,
      // Within one machine, compression only costs both sides time.
      .enable_compression = !target.endpoint.url.address.IsLoopback(),
      .honor_labels = target.honor_labels,
      .honor_timestamps = target.honor_timestamps,
      // Protobuf has no spelling for `le`, so it would rename series.
      .protocols = {ScrapeProtocol::kOpenMetricsText100, ScrapeProtocol::kOpenMetricsText001,
                    ScrapeProtocol::kPrometheusText100, ScrapeProtocol::kPrometheusText004},
      // Many exporters name no type, or a wrong one.
      .fallback_protocol = ScrapeProtocol::kPrometheusText004,
      .limits = {.body_size_limit = LimitOr(target.max_body_bytes, kUnlimited),
                 .sample_limit = LimitOr(target.max_samples, kUnlimited)}};
  return {.job = std::make_shared<ScrapeJob>(std::move(job)),
          .endpoint = target.endpoint,
          .labels = {{std::string(kJobLabel), target.job},
                     {std::string(kInstanceLabel), target.instance}},
          .interval = target.interval.value_or(default_interval),
          .timeout = target.timeout,
          .histograms = {.scrape_native_histograms = true, .is_native_implied = true},
          .is_from_flag = true};
}

std::string_view TargetSettings::LabelValue(std::string_view name) const {
  const auto label = labels.find(name);
  return label == labels.end() ? std::string_view() : label->second;
}

uint64_t TargetSettings::max_body_bytes() const {
  return LimitOr(job->limits.body_size_limit, kMaxScrapeBodyBytes);
}

uint64_t TargetSettings::max_samples() const {
  return LimitOr(job->limits.sample_limit, kMaxScrapeSamples);
}

http::HttpCall TargetSettings::Call() const {
  return {.headers = {{"Accept", AcceptOf(*job)},
                      {"Accept-Encoding", job->enable_compression ? "gzip" : "identity"},
                      {"X-Prometheus-Scrape-Timeout-Seconds",
                       absl::StrCat(std::chrono::duration<double>(timeout).count())}},
          .timeout = timeout,
          .max_body_bytes = max_body_bytes()};
}

}  // namespace gapless::child
