#include "child-svc/input_metrics.h"

#include "common/base/text.h"

namespace gapless::child {
namespace {

void AddScrapeMetrics(const Scraper& scraper, metrics::MetricsPage& page) {
  const ScrapeTarget& target = scraper.target();
  const TargetHealth health = scraper.health();
  // The scraper of /metrics sets `job` and `instance` itself, so the target's go under other names.
  metrics::MetricsPage::LabelList labels{{"scrape_job", target.job},
                                         {"scrape_instance", target.instance},
                                         {"url", target.endpoint.Redacted()}};
  page.Add("gapless_scrape_up", "Whether a target's last scrape succeeded.", labels, health.up);
  page.Add("gapless_scrape_attempts_total", "Scrapes of a target.", labels, health.scrapes);
  page.Add("gapless_scrape_failures_total", "Scrapes that failed.", labels, health.failures);
  page.Add("gapless_scrape_skipped_total", "Scrapes that were due, and left nothing in the store.",
           labels, health.skipped);
  if (health.error.empty()) return;
  // /metrics needs no credential, so the error must not quote the target's body.
  labels.emplace_back("error", WithoutQuotations(health.error));
  page.Add("gapless_scrape_error_info", "What was wrong with a target's last scrape.", labels, 1);
}

}  // namespace

void AddOmissionMetrics(const Omissions& omissions, metrics::MetricsPage& page) {
  for (const auto& [origin, counts] : omissions.Snapshot()) {
    for (size_t i = 0; i < kOmissionKinds; ++i) {
      const auto omission = static_cast<Omission>(i);
      const metrics::MetricsPage::LabelList labels{{"origin", origin},
                                                   {"cause", std::string(NameOf(omission))}};
      if (omission == Omission::kMalformed) {
        page.Add("gapless_ingest_refused_samples_total", "Samples refused.", labels, counts.at(i));
      } else {
        page.Add("gapless_ingest_dropped_samples_total", "Valid input that is not stored.", labels,
                 counts.at(i));
      }
    }
  }
}

void AddCollectionMetrics(const Collection& collection, metrics::MetricsPage& page) {
  for (const Scraper& scraper : collection.scrapers()) AddScrapeMetrics(scraper, page);
  page.Add("gapless_host_skipped_total", "Rows of host metrics that were due, and were not stored.",
           {}, collection.host() ? collection.host()->skipped() : 0);
}

}  // namespace gapless::child
