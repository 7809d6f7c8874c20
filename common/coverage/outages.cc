#include "common/coverage/outages.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/coverage/cadence.h"
#include "common/coverage/runs.h"
#include "common/query/slice_reader.h"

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

// The first part of the target's `up`, if it has any. More than one series is rare already.
absl::StatusOr<std::shared_ptr<const query::PartNames>> FindUp(store::Store& store,
                                                               const std::string& child_name,
                                                               const Labels& up) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(child_name);
  if (child == nullptr) return nullptr;
  GAPLESS_ASSIGN_OR_RETURN(const store::Chart* chart, child->catalog().FindChart(up));
  if (chart == nullptr) return nullptr;
  GAPLESS_ASSIGN_OR_RETURN(const store::Part* part,
                           child->catalog().Find(chart->PartIds().front()));
  if (part == nullptr || part->kind() != ValueKind::kFloat) return nullptr;
  return query::PartNames::Of(*child, *part, /*chosen=*/0);
}

absl::StatusOr<std::vector<TimeRange>> ReadOutages(store::Store& store, const std::string& child,
                                                   const Labels& up, TimeRange range) {
  GAPLESS_ASSIGN_OR_RETURN(const auto part, FindUp(store, child, up));
  if (part == nullptr) return std::vector<TimeRange>();
  const TimeRange read = kAllTime.Intersect({range.after - kContext, range.before + kContext});
  query::SliceReader reader(store, {{part.get(), kAllDimensions}}, {.range = read});
  Runs down(range);
  std::map<DimensionId, UpSeries> series;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto slice, reader.Next());
    if (!slice) break;
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, slice->samples.Decode());
    for (const auto& [dimension, points, payloads] : columns) series[dimension].Take(points, down);
  }
  for (auto& [dimension, one] : series) one.End(down);
  std::vector<TimeRange> outages;
  for (const Run& run : down.Joined()) outages.push_back(TimeRange::Closed(run.first, run.last));
  return outages;
}

}  // namespace

absl::StatusOr<std::span<const TimeRange>> Outages::Of(const std::string& child,
                                                       const Labels& chart, TimeRange range) {
  const std::string_view job = chart.Get(kJobLabel);
  const std::string_view instance = chart.Get(kInstanceLabel);
  if (range.empty() || (job.empty() && instance.empty())) return std::span<const TimeRange>();
  if (bytes_ > kMaxRememberedBytes) {
    known_.clear();
    bytes_ = 0;
  }
  std::array<Label, 3> labels{{{kNameLabel, "up"}, {kJobLabel, job}, {kInstanceLabel, instance}}};
  // With labels that are too long for it, no target has an `up`.
  const Labels up = Labels::From(labels).value_or(Labels());
  Known& known = known_[{child, up}];
  if (!known.range.Contains(range)) {
    // With too many outages, a wider range would lose those that are asked for.
    known.range = known.outages.size() < kMaxSpansPerChart ? known.range.Hull(range) : range;
    GAPLESS_ASSIGN_OR_RETURN(known.outages, ReadOutages(store_, child, up, known.range));
    bytes_ += kBytesPerTarget + child.size() + up.packed().size() +
              known.outages.size() * sizeof(TimeRange);
  }
  return std::span<const TimeRange>(known.outages);
}

}  // namespace gapless::coverage
