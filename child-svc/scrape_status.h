#pragma once

#include "child-svc/collection/collection.h"
#include "common/metrics/metrics_page.h"

namespace gapless::v1 {
class GetStatusResponse;
}

// Shows the health of scrape targets. Nothing here quotes a target's body, or has a URL's query.
namespace gapless::child {

// There are series for each target of --scrape, and for each job of --scrape-config.
void AddScrapeMetrics(const Collection& collection, metrics::MetricsPage& page);

void PutScrapeStatus(const Collection& collection, v1::GetStatusResponse& response);

}  // namespace gapless::child
