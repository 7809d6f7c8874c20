#include "child-svc/input_metrics.h"

#include "child-svc/scrape_status.h"

namespace gapless::child {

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
  AddScrapeMetrics(collection, page);
  page.Add("gapless_host_skipped_total", "Rows of host metrics that were due, and were not stored.",
           {}, collection.host() ? collection.host()->skipped() : 0);
}

}  // namespace gapless::child
