#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/model/sample.h"
#include "common/model/series_name.h"

namespace gapless::store {
class Store;
}

namespace gapless::child::netdata {

// Finds the newest durable point of one of `child`'s series, if it has any later than `after`.
absl::StatusOr<std::optional<Point>> FindNewestPoint(store::Store& store, std::string_view child,
                                                     const SeriesName& name, Time after);

}  // namespace gapless::child::netdata
