#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"
#include "common/store/store.h"

namespace gapless::verify {

inline constexpr size_t kMaxDigestSlices = 64;
// Past these a reply is cut short, and says so.
inline constexpr size_t kMaxDigestSamples = 2048;
inline constexpr size_t kMaxDigestChartBytes = size_t{32} * 1024;

// The length of each of `slices` slices of `range`. The last may be shorter, or empty.
Millis SliceLength(TimeRange range, size_t slices);

// Answers a request from the decoded samples, and from none of replication's bookkeeping. Both
// sides of a comparison run it. It holds the store's lock only briefly.
absl::StatusOr<v1::DigestReply> Digest(store::Store& store, const v1::DigestRequest& request,
                                       const std::function<bool()>& is_cancelled);

// For the label index: they choose at least the series of a metric, or of one chart by its packed
// labels. Either may be empty.
std::vector<Selector> SelectorsOf(const std::string& metric, const std::string& chart);

}  // namespace gapless::verify
