#include "child-svc/netdata/newest_point.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/store/child_store.h"
#include "common/store/store.h"

namespace gapless::child::netdata {
namespace {

// One turn at the store's lock.
struct Look {
  TimeRange possible;  // Contains every sample of the series.
  store::PartSlice slice;
  DimensionId dimension = 0;
};

// Reads from the start of `range`, unless that is empty.
absl::StatusOr<Look> LookAt(store::Store& store, std::string_view child, const SeriesName& name,
                            TimeRange range) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* const held = view.Find(child);
  if (held == nullptr) return Look();
  GAPLESS_ASSIGN_OR_RETURN(const auto series, held->catalog().FindSeries(name));
  if (!series) return Look();
  Look look{.possible = series->part->held(), .dimension = series->dimension};
  const TimeRange vacant = series->part->dimensions()[look.dimension].vacant.range();
  if (vacant.Contains(look.possible.before)) look.possible.before = vacant.after;
  if (range.empty()) return look;
  GAPLESS_ASSIGN_OR_RETURN(look.slice, held->Read(*series->part, range, range.before));
  return look;
}

}  // namespace

absl::StatusOr<std::optional<Point>> FindNewestPoint(store::Store& store, std::string_view child,
                                                     const SeriesName& name, Time after) {
  GAPLESS_ASSIGN_OR_RETURN(const Look whole, LookAt(store, child, name, {}));
  TimeRange rest = whole.possible.Intersect({after, kAllTime.before});
  std::optional<Point> newest;
  // The store reads only forwards, so this tries ever longer ranges from the end.
  for (Millis length = std::chrono::minutes(1); !newest && !rest.empty(); length *= 8) {
    const TimeRange range{std::max(rest.after, rest.before - length), rest.before};
    for (TimeRange unread = range; !unread.empty();) {
      GAPLESS_ASSIGN_OR_RETURN(const Look look, LookAt(store, child, name, unread));
      if (look.slice.covered.empty()) break;
      GAPLESS_ASSIGN_OR_RETURN(const Columns columns, look.slice.Decode(MaskOf(look.dimension)));
      for (const Column& column : columns) {
        if (const auto points = PointsIn(column, unread); !points.empty()) newest = points.back();
      }
      unread.after = look.slice.covered.before;
    }
    rest.before = range.after;
  }
  return newest;
}

}  // namespace gapless::child::netdata
