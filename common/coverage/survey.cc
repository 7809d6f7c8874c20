#include "common/coverage/survey.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/coverage/spans.h"

namespace gapless::coverage {
namespace {

constexpr size_t kChartsPerScan = 64;
// A turn ends with any of these, or with kScanBytesPerTurn of heads.
constexpr size_t kPartsPerTurn = 64;
constexpr int64_t kSamplesPerTurn = int64_t{2} << 20;
constexpr size_t kRunsPerTurn = kMaxSpansPerChart;

// Where each of the `chosen` series of a part is deleted, and where any is not.
void AddDeleted(const store::ChildStore& child, const store::Part& part, DimensionMask chosen,
                IntervalMap<bool>& deleted, IntervalMap<bool>& undeleted) {
  // A series whose labels have been erased has no samples left to speak for.
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if (IsStandIn(part.dimensions()[i].labels)) chosen &= ~MaskOf(i);
  }
  chosen &= part.all_dimensions();
  if (chosen == 0) return;
  IntervalMap<DimensionMask> left;
  left.Set(part.extent(), chosen);
  for (const store::DeletedSeries& some : child.DeletedOf(part, part.extent())) {
    left.Update(some.range.Intersect(part.extent()), [&](std::optional<DimensionMask> series) {
      return std::optional(series.value_or(0) & ~some.series);
    });
  }
  for (const auto& [range, series] : left) (series == 0 ? deleted : undeleted).Set(range, true);
}

}  // namespace

Survey::Job::Job(const query::ChartOutline& chart, TimeRange range)
    : place(chart.place), labels(chart.labels), gaps(chart.gaps), tally(range) {
  for (const auto& part : chart.parts) parts.emplace_back(part.id, part.extent);
}

Survey::Survey(store::Store& store, const replication::NodeStatus& status, Question question,
               query::ScanPosition from)
    : store_(store),
      status_(status),
      question_(std::move(question)),
      outages_(store),
      next_child_(std::move(from)) {}

absl::StatusOr<std::optional<ChartCoverage>> Survey::Next() {
  while (true) {
    if (!nameless_.empty()) {
      return ChartCoverage{
          .position = {child_}, .range = facts_.range, .spans = std::exchange(nameless_, {})};
    }
    if (!jobs_.empty() && jobs_.front().is_done()) {
      GAPLESS_ASSIGN_OR_RETURN(ChartCoverage chart, Finish(jobs_.front()));
      jobs_.pop_front();
      return chart;
    }
    if (question_.is_cancelled && question_.is_cancelled()) {
      return absl::CancelledError("the caller has gone");
    }
    if (!jobs_.empty()) {
      GAPLESS_RETURN_IF_ERROR(ReadParts());
    } else if (next_chart_) {
      GAPLESS_RETURN_IF_ERROR(FindCharts());
    } else {
      GAPLESS_ASSIGN_OR_RETURN(const bool has_child, BeginChild());
      if (!has_child) return std::nullopt;
    }
  }
}

absl::StatusOr<bool> Survey::BeginChild() {
  const query::Query& query = question_.query;
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
  for (auto entry = view.children().lower_bound(std::max(next_child_.child, query.child));
       entry != view.children().end(); ++entry) {
    const auto& [name, child] = *entry;
    if (!query.child.empty() && name != query.child) break;
    const auto& upstream = child.state().upstream;
    if (!query.MatchesChild(name) || (upstream && upstream->forgotten)) continue;
    child_ = name;
    facts_ = ChildFacts::Of(child, status_, query.range, question_.now);
    const PartId from = name == next_child_.child ? next_child_.part : PartId{};
    if (from == PartId{}) nameless_ = facts_.causes.Within(facts_.range);
    // It only explains the silences of charts, since an import may have filled that time.
    std::erase_if(nameless_,
                  [](const Span& span) { return span.value.reason == Reason::kChildOff; });
    if (!facts_.range.empty()) next_chart_ = PartId{std::max<uint32_t>(Raw(from), 1) - 1};
    next_child_ = {name + '\0'};
    return true;
  }
  return false;
}

absl::Status Survey::FindCharts() {
  const query::Query& query = question_.query;
  const query::ChartScope scope{
      .parts = {.child = child_, .selectors = query.selectors},
      .chooses = [&](const store::ChildStore& child,
                     const store::Part& part) { return query.Choose(child.name(), part) != 0; },
      .from = {child_, std::exchange(next_chart_, std::nullopt)}};
  return query::ScanCharts(
      store_, scope,
      [](const store::ChildStore& /*child*/) { return store::PartCursor::Step::kNext; },
      [&](const query::ChartOutline& chart) {
        if (jobs_.size() == kChartsPerScan) {
          next_chart_ = chart.place;
          return false;
        }
        jobs_.emplace_back(chart, facts_.range);
        return true;
      });
}

// The ledger is read again with the samples, so that what has gone since the scan is no silence.
absl::StatusOr<Survey::Pinned> Survey::Pin(const store::ChildStore& child, Job& job,
                                           size_t index) const {
  const auto [id, extent] = job.parts[index];
  GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child.catalog().Find(id));
  Pinned pinned{&job};
  if (part == nullptr) {
    for (const auto& [span, dropped] : child.state().dropped.Within(extent)) {
      job.expired.Set(span, dropped.reason);
    }
    return pinned;
  }
  pinned.chosen = question_.query.Choose(child_, *part);
  if (pinned.chosen == 0) return pinned;
  query::AddGapsOf(*part, kAllTime, job.gaps);
  for (const auto& [span, reason] : part->ledger().absent()) {
    if (reason == GapReason::kExpired) job.expired.Set(span, reason);
  }
  if (const store::Thinning thinning = part->thinning();
      (thinning.dimensions & pinned.chosen) != 0) {
    job.expired.Set({part->extent().after, thinning.until}, GapReason::kExpired);
  }
  if (!child.state().decisions.deletions.empty())
    AddDeleted(child, *part, pinned.chosen, job.deleted, job.undeleted);
  // Exemplars come when they will, and so would hide a silence of their series.
  if (part->kind() != ValueKind::kExemplar)
    pinned.image.emplace(child, *part, kAllTime, pinned.chosen);
  return pinned;
}

absl::Status Survey::ReadParts() {
  GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, store_.Read());
  const store::ChildStore* child = view.Find(child_);
  if (child == nullptr) {
    jobs_.clear();
    return absl::OkStatus();
  }
  std::vector<Pinned> parts;
  size_t bytes = 0;
  const auto has_room = [&] {
    return parts.size() < kPartsPerTurn && bytes < query::kScanBytesPerTurn;
  };
  for (Job& job : jobs_) {
    for (size_t i = job.next; i < job.parts.size() && has_room(); ++i) {
      GAPLESS_ASSIGN_OR_RETURN(Pinned part, Pin(*child, job, i));
      if (part.image) bytes += part.image->bytes();
      parts.push_back(std::move(part));
    }
  }

  store::Snapshot snapshot = std::move(view).Unlock();
  int64_t budget = kSamplesPerTurn;
  size_t runs = 0;
  for (const auto& [job, chosen, image] : parts) {
    if (image) {
      if (!job->reader) job->reader.emplace(chosen, question_.max_interval, job->tally);
      GAPLESS_ASSIGN_OR_RETURN(const bool is_done, job->reader->Read(snapshot, *image, budget));
      if (!is_done) break;
    }
    job->reader.reset();
    ++job->next;
    if (job->is_done()) runs += job->tally.runs.size();
    if (budget <= 0 || runs >= kRunsPerTurn) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<ChartCoverage> Survey::Finish(Job& job) {
  Causes gaps;
  for (const auto& span : job.deleted) {
    for (const TimeRange range : job.undeleted.Holes(span.range))
      gaps.Set(range, {State::kRemoved, Reason::kDeleted});
  }
  for (const query::Gaps* some : {&job.expired, &job.gaps}) {
    for (const auto& [span, reason] : *some) gaps.Set(span, Cause::Of(reason));
  }
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Span> spans,
                           SpansOf(job.tally.runs, gaps, facts_, [&](TimeRange range) {
                             return outages_.Of(child_, job.labels, range);
                           }));
  decoded_blocks_ += job.tally.decoded_blocks;
  return ChartCoverage{{child_, store::After(job.place)},
                       std::move(job.labels),
                       facts_.range,
                       job.tally.samples,
                       std::move(spans)};
}

}  // namespace gapless::coverage
