#include "parent-svc/status_page/silence_survey.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "common/admin/lists.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query/scan.h"
#include "parent-svc/status_page/chart_walk.h"

namespace gapless {

struct SurveyedChild {
  ChartSilences& Of(const ChildStore& child, const Chart& chart) {
    ChartSilences& silences = charts[chart.parts.front()->id];
    silences.Follow(chart, child.last_change());
    return silences;
  }

  std::string name;
  // While it stays the same, a chart's id stands for the same samples.
  std::tuple<uint64_t, ChildId, uint64_t> identity;
  absl::node_hash_map<PartId, ChartSilences> charts;  // By the first part.
  PartId next{};  // Turns go round the charts, so that none is starved.
};

namespace {

constexpr size_t kMaxSurveyedChildren = 16;
// The spans that are kept of one child, shared by its charts within these bounds.
constexpr size_t kSurveySpansPerChild = size_t{256} * 1024;
constexpr size_t kLeastSurveySpansPerChart = 16;
constexpr size_t kMostSurveySpansPerChart = 4096;
// A turn at the lock ends with any of these, or with kScanBytesPerTurn.
constexpr size_t kSurveyPartsPerTurn = 2048;
constexpr size_t kSurveyBlocksPerTurn = 512;
constexpr size_t kSurveySamplesPerTurn = size_t{2} << 20;

// One turn at the store's lock, and then the decoding of what it copied.
class SurveyTurn {
 public:
  SurveyTurn(SurveyedChild& child, TimeRange range) : child_(child), range_(range) {}

  // Returns whether it has reached the last chart.
  absl::StatusOr<bool> Copy(Store& store) {
    GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Begin());
    GAPLESS_ASSIGN_OR_RETURN(ChildStore * child, FindShownChild(transaction, child_.name));
    const Catalog& catalog = child->catalog();
    const std::tuple identity(transaction.generation(), child->id(), child->clears());
    const bool has_many_removed = child_.charts.size() > 2 * catalog.chart_count();
    if (std::exchange(child_.identity, identity) != identity || has_many_removed) {
      child_.charts.clear();
    }
    max_spans_ = std::clamp(kSurveySpansPerChild / std::max<size_t>(catalog.chart_count(), 1),
                            kLeastSurveySpansPerChart, kMostSurveySpansPerChart);

    auto it = catalog.parts().lower_bound(child_.next);
    for (; it != catalog.parts().end() && !is_over(); ++it, ++parts_) {
      const Chart& chart = *it->second->chart;
      if (chart.parts.front() == it->second) CopyChart(transaction, *child, chart);
    }
    const bool is_at_end = it == catalog.parts().end();
    child_.next = is_at_end ? PartId{} : it->first;
    return is_at_end;
  }

  // Returns whether there was anything to read.
  bool Decode() {
    for (const Excerpt& excerpt : excerpts_) {
      excerpt.chart->Take(excerpt.question, excerpt.slices, max_spans_);
    }
    return !excerpts_.empty();
  }

 private:
  struct Excerpt {
    ChartSilences* chart;
    ChartSilences::Question question;
    std::vector<PartSlice> slices;
  };

  bool is_over() const {
    return parts_ >= kSurveyPartsPerTurn || bytes_ >= kScanBytesPerTurn ||
           blocks_ >= kSurveyBlocksPerTurn || samples_ >= kSurveySamplesPerTurn;
  }

  void CopyChart(WriteTxn& transaction, ChildStore& child, const Chart& chart) {
    ChartSilences& silences = child_.Of(child, chart);
    const auto question =
        silences.NextQuestion(chart, range_, GapsOf(child, &chart, range_), max_spans_);
    if (!question) return;
    Part& part = *chart.parts[question->part];
    std::vector<PartSlice> slices;
    // Up to the first block that reaches into the span, or the reading would not advance.
    for (TimeRange rest = question->context; !rest.empty();) {
      absl::StatusOr<PartSlice> slice = ReadPart(child, part, rest, rest.before);
      if (!slice.ok()) {
        transaction.NoteReadFailure(slice.status());
        silences.GiveUp(question->span);
        return;
      }
      bytes_ += slice->bytes();
      blocks_ += slice->blocks.size();
      samples_ += part.head_samples;
      for (const Block& block : slice->blocks) samples_ += block.header.samples;
      const bool has_advanced =
          !slice->blocks.empty() && slice->blocks.back().header.range.before > question->span.after;
      rest.after = has_advanced ? rest.before : slice->covered.before;
      // The latest samples are enough to show the interval.
      if (slices.size() == 2) slices.erase(slices.begin());
      slices.push_back(*std::move(slice));
    }
    excerpts_.push_back({&silences, *question, std::move(slices)});
  }

  SurveyedChild& child_;
  const TimeRange range_;
  size_t max_spans_ = 0;
  std::vector<Excerpt> excerpts_;
  size_t parts_ = 0;
  size_t bytes_ = 0;
  size_t blocks_ = 0;
  size_t samples_ = 0;
};

}  // namespace

const ChartSilences& SilenceSurvey::Findings::Of(const ChildStore& child, const Chart& chart) {
  return child_.Of(child, chart);
}

SilenceSurvey::SilenceSurvey(Millis effort) : effort_(effort) {}
SilenceSurvey::~SilenceSurvey() = default;

absl::StatusOr<SilenceSurvey::Findings> SilenceSurvey::Advance(Store& store,
                                                               const std::string& child,
                                                               TimeRange range) {
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(children_, child, &SurveyedChild::name);
  if (known == children_.end()) {
    children_.push_front({.name = child});
  } else {
    children_.splice(children_.begin(), children_, known);
  }
  SurveyedChild& surveyed = children_.front();

  const Instant deadline = MonotonicNow() + effort_;
  bool is_round_idle = surveyed.next == PartId{};
  bool is_finished = false;
  do {
    SurveyTurn turn(surveyed, range);
    const absl::StatusOr<bool> is_at_end = turn.Copy(store);
    if (!is_at_end.ok()) {
      children_.pop_front();
      return is_at_end.status();
    }
    is_round_idle &= !turn.Decode();
    if (*is_at_end) is_finished = std::exchange(is_round_idle, true);
  } while (!is_finished && MonotonicNow() < deadline);

  if (children_.size() > kMaxSurveyedChildren) children_.pop_back();
  return Findings(std::move(lock), surveyed, is_finished);
}

}  // namespace gapless
