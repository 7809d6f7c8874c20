#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/query/chart_scan.h"

namespace gapless::status_page {

// What is known so far of the times at which one chart collected nothing: those at which none of
// its series has a sample, or lies between two samples that Cadence joins.
class ChartSilences {
 public:
  enum class Finding : uint8_t { kCollected, kSilent, kUnchecked };

  // Has one part of the chart collected anything in `span`?
  struct Question {
    size_t part = 0;
    TimeRange span;
    TimeRange context;  // What to read: the span, and enough around it to show the interval.
  };

  // Forgets the silences into which samples may have been written since the last call.
  void Follow(const query::ChartOutline& chart);

  // The pieces of `range`, in order.
  std::vector<IntervalMap<Finding>::Span> Within(TimeRange range) const;

  // Empty once all of `range` outside the gaps is checked, or `max_spans` cannot hold any more.
  std::optional<Question> NextQuestion(const query::ChartOutline& chart, TimeRange range,
                                       size_t max_spans);
  // Answers the start of a question from consecutive slices of its context. It needs no lock.
  void Take(const Question& question, std::span<const store::PartSlice> slices, size_t max_spans);
  // The span cannot be read, and stays unchecked until it is written to.
  void GiveUp(TimeRange span) { Raise(span, kUnreadable); }

 private:
  // How many of the parts, taken in order, are known to be silent; or one of the two below. One
  // part that has collected settles the matter, so a wide chart is mostly read only in its first.
  using Progress = uint32_t;
  static constexpr Progress kCollected = std::numeric_limits<Progress>::max();
  static constexpr Progress kUnreadable = kCollected - 1;

  struct KnownPart {
    PartId id{};
    Time end;  // Of its extent.
  };

  void Raise(TimeRange span, Progress progress);
  void Reopen(TimeRange span);
  // The first piece of `range` that needs more parts to be read.
  std::optional<IntervalMap<Progress>::Span> FirstOpen(TimeRange range) const;

  IntervalMap<Progress> progress_;
  absl::InlinedVector<KnownPart, 1> parts_;
  Revision revision_{};
};

}  // namespace gapless::status_page
