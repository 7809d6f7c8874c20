#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/coverage/child_facts.h"
#include "common/coverage/outages.h"
#include "common/coverage/part_tally.h"
#include "common/query/chart_scan.h"
#include "common/query/scan.h"

namespace gapless::coverage {

struct Question {
  query::Query query;
  // Without it, each chart is judged by its own cadence.
  std::optional<Millis> max_interval;
  Time now;
  // Asked between turns at the store, if it is set.
  std::function<bool()> is_cancelled;
};

struct ChartCoverage {
  // A survey from here starts with this entry.
  query::ScanPosition position;
  Labels chart;  // Empty for the spans of the child that name no chart.
  TimeRange range;
  uint64_t samples = 0;
  std::vector<Span> spans;
};

// Goes through the charts of a query by child and place, in bounded memory, while writes go on. It
// takes the store's lock once for many parts, and reads them from a snapshot.
class Survey {
 public:
  // Roughly the most that it holds, with the entry that it last gave.
  static constexpr size_t kWorkingBytes = size_t{8} << 20;

  // `status` must outlive it. In `from`, the part 0 is the child's start, and a chart is its place
  // plus 1.
  Survey(store::Store& store, const replication::NodeStatus& status, Question question,
         query::ScanPosition from = {});
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  // Empty at the end.
  absl::StatusOr<std::optional<ChartCoverage>> Next();

  // So far, apart from those of `up`.
  uint64_t decoded_blocks() const { return decoded_blocks_; }

 private:
  // A chart that is being read.
  struct Job {
    Job(const query::ChartOutline& chart, TimeRange range);

    bool is_done() const { return next == parts.size(); }

    PartId place;
    Labels labels;
    std::vector<std::pair<PartId, TimeRange>> parts;  // With their extents.
    query::Gaps gaps;
    query::Gaps expired;
    // A span is deleted if it is so in some part, and no part has a chosen series that is not.
    IntervalMap<bool> deleted;
    IntervalMap<bool> undeleted;
    Tally tally;
    size_t next = 0;
    std::optional<PartTally> reader;  // Of the next part.
  };

  // A part as one turn finds it. It has no image if none of its series is chosen.
  struct Pinned {
    Job* job = nullptr;
    DimensionMask chosen = 0;
    std::optional<store::PartImage> image;
  };

  // Returns false after the last child.
  absl::StatusOr<bool> BeginChild();
  absl::Status FindCharts();
  absl::StatusOr<Pinned> Pin(const store::ChildStore& child, Job& job, size_t index) const;
  absl::Status ReadParts();
  absl::StatusOr<ChartCoverage> Finish(Job& job);

  store::Store& store_;
  const replication::NodeStatus& status_;
  const Question question_;
  Outages outages_;
  uint64_t decoded_blocks_ = 0;

  query::ScanPosition next_child_;
  // Of the child at hand.
  std::string child_;
  ChildFacts facts_;
  std::vector<Span> nameless_;        // Until they are given.
  std::optional<PartId> next_chart_;  // Empty once all are found.
  std::deque<Job> jobs_;
};

}  // namespace gapless::coverage
