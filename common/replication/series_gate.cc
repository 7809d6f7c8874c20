#include "common/replication/series_gate.h"

#include <algorithm>
#include <limits>

#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "common/model/status.h"
#include "common/model/text.h"

namespace gapless {

// Samples carry the child's clock.
Time SeriesGate::Now() const {
  return link_.environment().WallClock() + tally_.clock_skew.value_or(Millis(0));
}

size_t SeriesGate::active() const { return source_.active_series().Count(Now()); }

size_t SeriesGate::Room() const {
  const size_t limit = link_.config().max_series_per_child;
  return limit == 0 ? std::numeric_limits<size_t>::max() : limit - std::min(limit, active());
}

absl::StatusOr<Bound> SeriesGate::Bind(ChartId remote_id, const v1::Definition& definition,
                                       TimeRange extent) {
  SeriesRoom room{.series = Room()};
  // A chart without an extent is defined just ahead of its first live row.
  if (extent.empty() || extent.before > Now() - ActiveSeries::kWindow) {
    room.active_at = extent.empty() ? Now() : extent.before;
  }
  GAPLESS_ASSIGN_OR_RETURN(const Bound bound, gapless::Bind(source_, remote_id, definition, room));
  if (!bound.is_partial && !is_withholding()) return bound;
  if (!is_withholding()) {
    ++tally_.series_refusals;
    tally_.fault = absl::StrCat(Quoted(source_.name()), " is at --max-series ",
                                link_.config().max_series_per_child,
                                " active series here, so its new series wait");
    link_.Report(true, "new series wait at --max-series", source_.name());
  }
  if (bound.is_partial || Withholds(remote_id)) {
    admitted_[remote_id] = bound.chart == nullptr ? 0 : bound.chart->binding->remote_dimensions;
  }
  return bound;
}

bool SeriesGate::Withholds(SeriesRef remote) const {
  const auto it = admitted_.find(remote.chart);
  return it != admitted_.end() && remote.dimension >= it->second;
}

void SeriesGate::NoteWithheld(Chart* chart, TimeRange range) {
  TimeRange& withheld = source_.EditProgress().withheld;
  withheld = withheld.Hull(range);
  if (chart == nullptr) return;
  source_.EditLedger(*chart, range, [&](Ledger& ledger) { ledger.Withhold(range); });
}

void SeriesGate::Filter(std::vector<Sample>& rows) {
  if (!is_withholding()) return;
  absl::btree_map<ChartId, TimeRange> left_out;
  std::erase_if(rows, [&](const Sample& row) {
    if (!Withholds(row.series)) return false;
    TimeRange& range = left_out[row.series.chart];
    range = range.Hull(TimeRange::Closed(row.point.time, row.point.time));
    return true;
  });
  for (auto [remote_id, range] : left_out) {
    Chart* chart = source_.catalog().FindByRemoteId(remote_id);
    // One span then grows from row to row.
    if (chart != nullptr && !chart->extent.empty()) {
      range.after = std::min(range.after, chart->extent.before);
    }
    NoteWithheld(chart, range);
  }
}

void SeriesGate::WantAllWithheld() {
  if (source_.progress().withheld.empty()) return;
  source_.EditProgress().withheld = {};
  for (Chart* chart : source_.PendingCharts()) {
    source_.EditLedger(*chart, chart->extent, [](Ledger& ledger) { ledger.WantWithheld(); });
  }
}

}  // namespace gapless
