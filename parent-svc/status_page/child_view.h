#pragma once

#include <cstddef>
#include <string>

#include "common/replication/status.h"
#include "common/store/store.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/silence_survey.h"

namespace gapless::status_page {

// One child's row, its gaps, and its timeline over `range`, which is not empty. The size of the
// result does not depend on the number of charts.
absl::StatusOr<page::v1::ChildDetail> DescribeChild(store::Store& store, SilenceSurvey& survey,
                                                    const replication::NodeStatus& status,
                                                    const std::string& child, TimeRange range,
                                                    size_t columns, Time now);

}  // namespace gapless::status_page
