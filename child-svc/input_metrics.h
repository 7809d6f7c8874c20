#pragma once

#include "child-svc/collection/collection.h"
#include "child-svc/input/omissions.h"
#include "common/metrics/metrics_page.h"

namespace gapless::child {

void AddOmissionMetrics(const Omissions& omissions, metrics::MetricsPage& page);
void AddCollectionMetrics(const Collection& collection, metrics::MetricsPage& page);

}  // namespace gapless::child
