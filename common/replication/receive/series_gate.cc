#include "common/replication/receive/series_gate.h"

#include <algorithm>
#include <limits>

#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::replication {

// Samples carry the child's clock, so that clock says which series are active.
Time SeriesGate::ChildTime(Time now) const {
  return now + counters_.clock_skew.value_or(Millis(0));
}

size_t SeriesGate::CountActive(Time now) const {
  return child_.active_series().Count(ChildTime(now));
}

size_t SeriesGate::Room(Time now) const {
  return limit_ == 0 ? std::numeric_limits<size_t>::max()
                     : limit_ - std::min(limit_, CountActive(now));
}

absl::StatusOr<Bound> SeriesGate::Bind(PartId remote_id, const v1::Definition& definition,
                                       TimeRange extent, Time now) {
  SeriesRoom room{.series = Room(now)};
  // A part without an extent is defined just ahead of its first live row.
  if (extent.empty() || extent.before > ChildTime(now) - store::ActiveSeries::kWindow) {
    room.active_at = extent.empty() ? ChildTime(now) : extent.before;
  }
  GAPLESS_ASSIGN_OR_RETURN(const Bound bound,
                           replication::Bind(child_, remote_id, definition, room));
  if (!bound.is_partial && !is_withholding()) return bound;
  if (!is_withholding()) {
    ++counters_.series_refusals;
    counters_.fault = absl::StrCat(Quoted(child_.name()), " is at --max-series ", limit_,
                                   " active series here, so its new series wait");
  }
  if (bound.is_partial || Withholds(remote_id)) {
    admitted_[remote_id] = bound.part == nullptr ? 0 : bound.part->binding()->remote_dimensions;
  }
  return bound;
}

bool SeriesGate::Withholds(SeriesRef remote) const {
  const auto it = admitted_.find(remote.part);
  return it != admitted_.end() && remote.dimension >= it->second;
}

void SeriesGate::NoteWithheld(store::Part* part, TimeRange range) {
  TimeRange& withheld = child_.replica().EditProgress().withheld;
  withheld = withheld.Hull(range);
  if (part == nullptr) return;
  child_.EditLedger(*part, range, [&](Ledger& ledger) { ledger.Withhold(range); });
}

absl::Status SeriesGate::Filter(std::vector<Sample>& rows) {
  if (!is_withholding()) return absl::OkStatus();
  absl::btree_map<PartId, TimeRange> left_out;
  std::erase_if(rows, [&](const Sample& row) {
    if (!Withholds(row.series)) return false;
    TimeRange& range = left_out[row.series.part];
    range = range.Hull(TimeRange::Closed(row.point.time, row.point.time));
    return true;
  });
  for (auto [remote_id, range] : left_out) {
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.replica().FindByRemoteId(remote_id));
    // Starting at the part's end joins the spans of successive rows into one.
    if (part != nullptr && !part->extent().empty()) {
      range.after = std::min(range.after, part->extent().before);
    }
    NoteWithheld(part, range);
  }
  return absl::OkStatus();
}

}  // namespace gapless::replication
