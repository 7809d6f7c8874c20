#include "common/store/heal.h"

#include <algorithm>
#include <optional>

#include "absl/container/btree_map.h"
#include "common/model/status.h"

namespace gapless {
namespace {

bool IsCopy(const Source& source) { return source.state().upstream.has_value(); }

std::vector<TimeRange> LossesIn(const Source& source, const Chart& chart, TimeRange range) {
  std::vector<TimeRange> losses;
  for (const auto& [span, reason] : chart.ledger().absent()) {
    if (span.Overlaps(range) && Ledger::CanHeal(reason, IsCopy(source))) losses.push_back(span);
  }
  return losses;
}

std::optional<Millis> MedianInterval(std::span<const Time> times) {
  std::vector<Millis> intervals;
  for (size_t i = 1; i < times.size(); ++i) intervals.push_back(times[i] - times[i - 1]);
  if (intervals.empty()) return std::nullopt;
  const auto middle = intervals.begin() + (std::ssize(intervals) - 1) / 2;
  std::ranges::nth_element(intervals, middle);
  return *middle;
}

class Healer {
 public:
  Healer(Source& source, Chart& chart, std::vector<Time> written)
      : source_(source),
        chart_(chart),
        written_(std::move(written)),
        losses_(LossesIn(source, chart, TimeRange::Closed(written_.front(), written_.back()))),
        head_(Head::Decode(chart, kAllTime)) {}

  absl::Status Run() && {
    GAPLESS_ASSIGN_OR_RETURN(interval_, UsualInterval());
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<Time> rows, FullRowsNearWritten());
    std::vector<TimeRange> filled;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!std::ranges::binary_search(written_, rows[i])) continue;
      const TimeRange around = FilledAround(rows, i);
      if (!filled.empty() && filled.back().before >= around.after) {
        filled.back() = filled.back().Hull(around);
      } else {
        filled.push_back(around);
      }
    }
    for (const TimeRange range : filled) {
      // A lone row would only cut the gap in two.
      if (range.length() == Millis(1) && std::ranges::count(losses_, range) == 0) continue;
      source_.EditLedger(chart_, range,
                         [&](Ledger& ledger) { ledger.Heal(range, IsCopy(source_)); });
    }
    return absl::OkStatus();
  }

 private:
  // Allows for jitter, and not for a missing row.
  Millis reach() const { return interval_ + interval_ / 2; }

  // The shortest that the rows before the losses, after them and in this write show. Zero if none
  // shows one.
  absl::StatusOr<Millis> UsualInterval() const {
    std::vector<Millis> shown;
    if (written_.size() >= kRowsThatShowAnInterval) shown.push_back(*MedianInterval(written_));
    const TimeRange lost = losses_.front().Hull(losses_.back());
    for (const TimeRange beside : {TimeRange{lost.after - 2 * kLongestInterval, lost.after},
                                   TimeRange{lost.before, kAllTime.before}}) {
      GAPLESS_ASSIGN_OR_RETURN(const std::vector<Time> rows, FirstRowsIn(beside));
      if (const auto interval = MedianInterval(rows)) shown.push_back(*interval);
    }
    return shown.empty() ? Millis(0) : std::min(std::ranges::min(shown), kLongestInterval);
  }

  // Of the densest series.
  absl::StatusOr<std::vector<Time>> FirstRowsIn(TimeRange range) const {
    Columns columns = Slice(head_, range);
    GAPLESS_ASSIGN_OR_RETURN(const auto block, source_.blocks(chart_).First(range));
    if (block) {
      GAPLESS_ASSIGN_OR_RETURN(const Columns sealed, DecodeBlock(block->bytes));
      columns = Merge(Slice(sealed, range), std::move(columns));
    }
    std::vector<Time> times;
    const auto densest = std::ranges::max_element(
        columns, {}, [](const Column& column) { return column.points.size(); });
    if (densest == columns.end()) return times;
    for (const Point point : densest->points) times.push_back(point.time);
    return times;
  }

  // The first written time whose surroundings reach `time` or lie beyond it.
  auto NextWritten(Time time) const { return std::ranges::lower_bound(written_, time - reach()); }

  // The rows that have every dimension, whichever writes brought them.
  absl::StatusOr<std::vector<Time>> FullRowsNearWritten() const {
    absl::btree_map<Time, size_t> samples;
    const auto count = [&](const Columns& columns) {
      for (const Column& column : columns) {
        for (const Point point : column.points) {
          const auto near = NextWritten(point.time);
          if (near != written_.end() && *near - reach() <= point.time) ++samples[point.time];
        }
      }
    };
    count(head_);
    for (TimeRange rest{kAllTime.after, written_.back() + reach()}; !rest.empty();) {
      rest.after = std::max(rest.after, *NextWritten(rest.first()) - reach() - Millis(1));
      GAPLESS_ASSIGN_OR_RETURN(const auto block, source_.blocks(chart_).First(rest));
      if (!block) break;
      GAPLESS_ASSIGN_OR_RETURN(const Columns sealed, DecodeBlock(block->bytes));
      count(sealed);
      rest.after = block->header.range.before;
    }
    std::vector<Time> rows;
    for (const auto& [time, number] : samples) {
      if (number == chart_.dimensions.size()) rows.push_back(time);
    }
    return rows;
  }

  TimeRange FilledAround(std::span<const Time> rows, size_t i) const {
    const Time row = rows[i];
    TimeRange filled = TimeRange::Closed(row, row);
    if (i > 0 && row - rows[i - 1] <= reach()) filled.after = rows[i - 1];
    if (i + 1 < rows.size() && rows[i + 1] - row <= reach()) filled.before = rows[i + 1];
    // A loss that starts or ends this close has no room for another row.
    const Millis margin = interval_ * 3 / 4;
    for (const TimeRange lost : losses_) {
      if (!lost.Contains(row)) continue;
      if (row - lost.after <= margin) filled.after = std::min(filled.after, lost.after);
      if (lost.before - row < margin) filled.before = std::max(filled.before, lost.before);
    }
    return filled;
  }

  Source& source_;
  Chart& chart_;
  const std::vector<Time> written_;
  const std::vector<TimeRange> losses_;
  const Columns head_;
  Millis interval_{0};
};

}  // namespace

bool HasLoss(const Source& source, const Chart& chart, TimeRange range) {
  return !LossesIn(source, chart, range).empty();
}

absl::Status Heal(Source& source, Chart& chart, std::vector<Time> written) {
  std::ranges::sort(written);
  written.erase(std::unique(written.begin(), written.end()), written.end());
  return Healer(source, chart, std::move(written)).Run();
}

}  // namespace gapless
