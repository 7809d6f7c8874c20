#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/replication/config.h"
#include "parent-svc/forward/span_list.h"

namespace gapless::forward {

// Retention spares a refused span for this long. A refusal may be for good, and must not fill the
// parent's disk.
inline constexpr Millis kRefusalGrace = std::chrono::hours(72);

// Each child has these queues, and each takes turns with all others.
enum class Queue : uint8_t {
  kPast,
  kLive,      // Rows that wait for earlier ones.
  kReleased,  // Rows that were refused, and are now taken. They may be those of days.
};
inline constexpr size_t kQueues = 3;

// What a receiver lacks of one series.
class SeriesLedger {
 public:
  struct Summary {
    std::optional<Time> next_queued;  // The start of the span that Claim would give.
    Queue next_queue = Queue::kPast;
    std::optional<Time> queued_after;  // Or claimed.
    uint64_t backlog_samples = 0;
    uint64_t set_aside_samples = 0;
    std::optional<Time> last_refusal;  // Of the spans that wait for a retry.
    std::optional<Time> needs_after;
  };

  // What to reckon with for a span whose samples have not been counted.
  static uint64_t WeightOf(const Span& span) { return span.samples == 0 ? 1000 : span.samples; }

  bool empty() const { return open_.empty() && closed_.empty() && !claimed_; }
  Summary Summarize(replication::CatchUp order, Time now) const;
  // Every span. Restore takes them back in this order.
  std::vector<Span> Spans() const;
  std::vector<Span> Refused() const;
  // The refused span that comes just before `time`, with no queued one between.
  const Span* RefusedBefore(Time time) const;
  const std::optional<Span>& claimed() const { return claimed_; }

  void Restore(Span span);
  // Queues a span, in place of whatever was refused or skipped there.
  void Enqueue(Span span);
  // Takes in live rows that must not overtake earlier ones. Returns the state that they got, or
  // nothing if they may be sent at once.
  std::optional<Span::State> Divert(Span rows, replication::CatchUp order);

  // Takes the next queued span out for sending. There must be one.
  const Span& Claim(replication::CatchUp order);
  // Ends the claim, before Record is given what the receiver still lacks of it.
  void EndClaim(bool lets_live_rows_go);
  // Adds the outcome of a delivery. What was queued meanwhile stays so.
  void Record(Span span);
  // Rows that came during a claim which ended at `time` waited for it. If it shows that the series
  // is refused, they are set aside too, as Divert would now do. Returns their samples.
  uint64_t RefuseRowsAfter(Time time);

  // Queues all that was refused, but for the sample that the receiver has just taken.
  void Release(std::optional<Time> taken);
  // Closes the open spans in `closed.range`, and returns them. A skip leaves alone what is queued
  // for the first time.
  std::vector<Span> Close(const Span& closed);
  // Forgets `range`, whatever its state. A claim goes only if it lies wholly in it.
  void Erase(TimeRange range);
  // Of the open spans that are not claimed. Returns whether there were any.
  bool DropIf(absl::FunctionRef<bool(const Span&)> is_chosen);
  // Drops what was closed before `time`. Returns whether there was any.
  bool Prune(Time time);

 private:
  const Span* NextQueued(replication::CatchUp order) const;

  SpanList open_;    // Queued or refused.
  SpanList closed_;  // Skipped or lost.
  // Apart from the others, so that the end of its delivery cannot erase what was queued since.
  std::optional<Span> claimed_;
};

}  // namespace gapless::forward
