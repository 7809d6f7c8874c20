#include "parent-svc/status_page/silence_survey.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query/gaps.h"
#include "common/query/scan.h"
#include "parent-svc/status_page/chart_walk.h"

namespace gapless::status_page {

struct SurveyedChild {
  // The charts past this many stay unchecked.
  static constexpr size_t kMaxCharts = 65536;

  // Null for one of those.
  ChartSilences* Of(const query::ChartOutline& chart) {
    const PartId first = chart.parts.front().id;
    if (charts.size() >= kMaxCharts && !charts.contains(first)) return nullptr;
    ChartSilences& silences = charts[first];
    silences.Follow(chart);
    return &silences;
  }

  std::string name;
  std::shared_ptr<store::EventQueue> events;
  absl::node_hash_map<PartId, ChartSilences> charts;  // By the first part.
  PartId next{};  // Turns go round the charts, so that none is starved.
};

namespace {

constexpr size_t kMaxSurveyedChildren = 16;
// The spans that are kept of one child, shared by its charts within these bounds.
constexpr size_t kSurveySpansPerChild = size_t{256} * 1024;
constexpr size_t kLeastSurveySpansPerChart = 16;
constexpr size_t kMostSurveySpansPerChart = 4096;
// A turn ends with any of these, or with kScanBytesPerTurn.
constexpr size_t kSurveyChartsPerTurn = 128;
constexpr size_t kSurveyLooksPerTurn = 4096;
constexpr size_t kSurveyBlocksPerTurn = 512;
constexpr size_t kSurveySamplesPerTurn = size_t{2} << 20;

// One look at the store, and then the reading of what it found to be unchecked.
class SurveyTurn {
 public:
  SurveyTurn(SurveyedChild& child, TimeRange range) : child_(child), range_(range) {}

  // Returns whether it has reached the last chart.
  absl::StatusOr<bool> Copy(store::Store& store) {
    const auto overlaps = [&](const store::Summary& parts) { return parts.held.Overlaps(range_); };
    std::optional<PartId> next;
    size_t looks = 0;
    const auto look = [&](const query::ChartOutline& chart) {
      if (++looks > kSurveyLooksPerTurn || excerpts_.size() == kSurveyChartsPerTurn) {
        next = chart.place;
      } else {
        Ask(chart);
      }
      return !next;
    };
    GAPLESS_RETURN_IF_ERROR(
        WalkCharts(store, {.parts = {child_.name, overlaps}, .from = {child_.name, child_.next}},
                   std::bind_front(&SurveyTurn::Begin, this), look));

    GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, store.Read());
    GAPLESS_ASSIGN_OR_RETURN(const store::ChildStore* child, FindShownChild(view, child_.name));
    for (Excerpt& excerpt : excerpts_) {
      if (is_over()) break;
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child->catalog().Find(excerpt.part));
      if (part == nullptr) break;
      bytes_ += excerpt.image.emplace(*child, *part, excerpt.question.context).bytes();
      samples_ += part->head_samples();
    }
    store::Snapshot snapshot = std::move(view).Unlock();
    bytes_ = samples_ = 0;
    for (Excerpt& excerpt : excerpts_) {
      if (!excerpt.image || is_over()) {
        next = excerpt.place;
        break;
      }
      Read(snapshot, *excerpt.image, excerpt);
    }
    child_.next = next.value_or(PartId{});
    return !next;
  }

  // Returns whether there was anything to read.
  bool Decode() {
    for (const Excerpt& excerpt : excerpts_) {
      if (excerpt.slices.empty()) continue;
      excerpt.chart->Take(excerpt.question, excerpt.slices, max_spans_);
    }
    return !excerpts_.empty();
  }

 private:
  struct Excerpt {
    PartId place{};  // Of the chart.
    PartId part{};
    ChartSilences* chart = nullptr;
    ChartSilences::Question question;
    std::optional<store::PartImage> image;
    std::vector<store::PartSlice> slices;
  };

  bool is_over() const {
    return bytes_ >= query::kScanBytesPerTurn || blocks_ >= kSurveyBlocksPerTurn ||
           samples_ >= kSurveySamplesPerTurn;
  }

  void Begin(const store::ChildStore& child) {
    const size_t charts = child.catalog().chart_count();
    // After a clear, the id of a part may stand for other samples.
    if (!child_.events || child_.events->Has(store::Event::kCleared) ||
        child_.charts.size() > 2 * charts) {
      child_.events = child.Watch();
      child_.charts.clear();
    }
    max_spans_ = std::clamp(kSurveySpansPerChild / std::max<size_t>(charts, 1),
                            kLeastSurveySpansPerChart, kMostSurveySpansPerChart);
  }

  void Ask(const query::ChartOutline& chart) {
    ChartSilences* silences = child_.Of(chart);
    if (silences == nullptr) return;
    if (const auto question = silences->NextQuestion(chart, range_, max_spans_)) {
      excerpts_.push_back({chart.place, chart.parts[question->part].id, silences, *question});
    }
  }

  void Read(store::Snapshot& snapshot, const store::PartImage& image, Excerpt& excerpt) {
    const ChartSilences::Question& question = excerpt.question;
    std::vector<store::PartSlice>& slices = excerpt.slices;
    // Up to the first block that reaches into the span, or the reading would not advance.
    for (TimeRange rest = question.context; !rest.empty();) {
      absl::StatusOr<store::PartSlice> slice = snapshot.Read(image, rest);
      if (!slice.ok()) {
        excerpt.chart->GiveUp(question.span);
        return slices.clear();
      }
      bytes_ += slice->bytes();
      blocks_ += slice->blocks.size();
      for (const codec::Block& block : slice->blocks) samples_ += block.header.samples;
      const bool has_advanced =
          !slice->blocks.empty() && slice->blocks.back().header.range.before > question.span.after;
      rest.after = has_advanced ? rest.before : slice->covered.before;
      // The latest samples are enough to show the interval.
      if (slices.size() == 2) slices.erase(slices.begin());
      slices.push_back(*std::move(slice));
    }
  }

  SurveyedChild& child_;
  const TimeRange range_;
  size_t max_spans_ = 0;
  std::vector<Excerpt> excerpts_;
  size_t bytes_ = 0;
  size_t blocks_ = 0;
  size_t samples_ = 0;
};

}  // namespace

SilenceSurvey::SilenceSurvey(Millis effort) : effort_(effort) {}
SilenceSurvey::~SilenceSurvey() = default;

const ChartSilences& SilenceSurvey::Findings::Of(const query::ChartOutline& chart) const {
  static const ChartSilences kUnchecked;
  const ChartSilences* silences = surveyed.Of(chart);
  return silences != nullptr ? *silences : kUnchecked;
}

absl::Status SilenceSurvey::Advance(store::Store& store, const std::string& child, TimeRange range,
                                    absl::FunctionRef<absl::Status(const Findings&)> use) {
  const MutexLock lock(mutex_);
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
  return use({surveyed, is_finished});
}

}  // namespace gapless::status_page
