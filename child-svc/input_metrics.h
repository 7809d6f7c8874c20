#pragma once

#include "child-svc/collection/collection.h"
#include "child-svc/input/omissions.h"
#include "common/metrics/metrics_page.h"

namespace gapless {

void AddOmissionMetrics(const Omissions& omissions, MetricsPage& page);
void AddCollectionMetrics(const Collection& collection, MetricsPage& page);

}  // namespace gapless
