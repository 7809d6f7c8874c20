#pragma once

#include <optional>

#include "common/model/labels.h"
#include "common/replication/status.h"
#include "gapless/page/v1/page.pb.h"

namespace gapless::status_page {

page::v1::ChildState StateOfChild(const replication::ChannelStatus& child);

// How long ago, on the child's clock, the copy stops being complete.
std::optional<double> LagSeconds(const replication::ChannelStatus& child, Time now);

// Fills all but the gaps. `taken` is when the status was.
void PutChildRow(const replication::ChannelStatus& child, const Labels& labels, Instant taken,
                 Time now, page::v1::ChildRow& out);

}  // namespace gapless::status_page
