#include "child-svc/scrape/scraper.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gapless::child {
namespace {

constexpr const char* kAccept =
    "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,"
    "application/openmetrics-text;version=0.0.1;q=0.4,"
    "text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3,"
    "text/plain;version=0.0.4;q=0.2,*/*;q=0.1";

http::HttpCall CallFor(const ScrapeTarget& target) {
  return {.headers = {{"Accept", kAccept},
                      // Within one machine, compression only costs both sides time.
                      {"Accept-Encoding",
                       target.endpoint.url.address.IsLoopback() ? "identity" : "gzip"},
                      {"X-Prometheus-Scrape-Timeout-Seconds",
                       absl::StrCat(std::chrono::duration<double>(target.timeout).count())}},
          .timeout = target.timeout,
          .max_body_bytes = target.max_body_bytes == 0 ? std::numeric_limits<int64_t>::max()
                                                       : target.max_body_bytes};
}

}  // namespace

Scraper::Scraper(const ScrapeTarget& target, const Intake& intake, RowSink sink,
                 TickerOptions ticks)
    : target_(target),
      call_(CallFor(target)),
      client_(target.endpoint),
      recorder_(target, intake, std::move(sink), [this] { ticker_.ShiftPhase(); }),
      ticker_({target.interval.value_or(ticks.interval), ticks.newest_stored,
               std::move(ticks.wall_clock)}) {}

void Scraper::Start() {
  ticker_.Start([this](Time stamp) { Scrape(stamp); });
}

void Scraper::Stop() {
  client_.Cancel();
  ticker_.Stop();
}

TargetHealth Scraper::health() const {
  TargetHealth health = recorder_.health();
  health.skipped += ticker_.skipped();
  return health;
}

void Scraper::Scrape(Time stamp) {
  const Instant began = MonotonicNow();
  const absl::StatusOr<http::HttpReply> reply = client_.Get(call_);
  if (absl::IsCancelled(reply.status())) return;
  recorder_.Record(stamp, reply,
                   std::chrono::ceil<std::chrono::microseconds>(MonotonicNow() - began));
}

}  // namespace gapless::child
