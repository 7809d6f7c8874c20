#include "common/coverage/outages.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/coverage/cadence.h"
#include "common/coverage/runs.h"
#include "common/query/scan.h"

namespace gapless::coverage {
namespace {

constexpr size_t kMaxRememberedBytes = size_t{1} << 20;
constexpr size_t kBytesPerTarget = 192;
// Read on each side of a range, to show how often the target is scraped.
constexpr Millis kContext = std::chrono::hours(1);

bool IsDown(Point up) { return FromBits(up.bits) == 0; }

// Follows one `up` series. A failed scrape stands for the time from the scrape before it to the one
// after it, unless scrapes are missing there: then nobody looked.
class UpSeries {
 public:
  void Take(std::span<const Point> ahead, Runs& down) {
    for (; !ahead.empty(); ahead = ahead.subspan(1)) {
      const Point up = ahead.front();
      const bool is_joined = !cadence_.Take(ahead) && previous_;
      if (is_joined && (IsDown(*previous_) || IsDown(up))) {
        Extend({previous_->time, IsDown(up) ? up.time : up.time - Millis(1)}, down);
      } else if (IsDown(up)) {
        Extend(TimeRange::Closed(up.time, up.time), down);
      }
      previous_ = up;
    }
  }

  void End(Runs& down) {
    if (!open_.empty()) down.Add({open_.first(), open_.before});
    open_ = {};
  }

 private:
  void Extend(TimeRange span, Runs& down) {
    if (span.after != open_.before) End(down);
    open_ = open_.Hull(span);
  }

  Cadence cadence_;
  std::optional<Point> previous_;
  TimeRange open_;
};

absl::StatusOr<std::vector<TimeRange>> ReadOutages(store::Store& store, const std::string& child,
                                                   const std::string& job,
                                                   const std::string& instance, TimeRange range) {
  const std::array matchers{Matcher{std::string(kNameLabel), MatchOperator::kEqual, "up"},
                            Matcher{std::string(kJobLabel), MatchOperator::kEqual, job},
                            Matcher{std::string(kInstanceLabel), MatchOperator::kEqual, instance}};
  GAPLESS_ASSIGN_OR_RETURN(Selector selector, Selector::From(matchers));
  const TimeRange read = kAllTime.Intersect({range.after - kContext, range.before + kContext});
  query::Scan scan(store, {.child = child, .selectors = {std::move(selector)}, .range = read});
  Runs down(range);
  std::optional<PartId> part;
  std::map<DimensionId, UpSeries> series;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows || rows->names->id != part) {
      for (auto& [dimension, up] : series) up.End(down);
      series.clear();
    }
    if (!rows) break;
    part = rows->names->id;
    for (const auto& [dimension, points] : rows->columns) series[dimension].Take(points, down);
  }
  std::vector<TimeRange> outages;
  for (const Run& run : down.Joined()) outages.push_back(TimeRange::Closed(run.first, run.last));
  return outages;
}

}  // namespace

absl::StatusOr<std::span<const TimeRange>> Outages::Of(const std::string& child,
                                                       const Labels& chart, TimeRange range) {
  const std::string job(chart.Get(kJobLabel));
  const std::string instance(chart.Get(kInstanceLabel));
  if (range.empty() || (job.empty() && instance.empty())) return std::span<const TimeRange>();
  if (bytes_ > kMaxRememberedBytes) {
    known_.clear();
    bytes_ = 0;
  }
  Known& known = known_[{child, job, instance}];
  if (!known.range.Contains(range)) {
    // With too many outages, a wider range would lose those that are asked for.
    known.range = known.outages.size() < kMaxSpansPerChart ? known.range.Hull(range) : range;
    GAPLESS_ASSIGN_OR_RETURN(known.outages, ReadOutages(store_, child, job, instance, known.range));
    bytes_ += kBytesPerTarget + child.size() + job.size() + instance.size() +
              known.outages.size() * sizeof(TimeRange);
  }
  return std::span<const TimeRange>(known.outages);
}

}  // namespace gapless::coverage
