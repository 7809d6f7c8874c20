#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"

namespace gapless::forward {

// Some samples of one series that the receiver lacks.
struct Span {
  // The values are stored.
  enum class State : uint8_t { kQueued = 1, kRefused = 2, kSkipped = 3, kLost = 4 };

  // The part in `part`, with its share of the samples.
  Span Within(TimeRange part) const;
  bool is_set_aside() const { return since && state <= State::kRefused; }
  // A sibling that takes the child over may send it instead.
  bool is_movable() const { return state == State::kQueued && !since && !is_pinned; }

  TimeRange range;
  State state = State::kQueued;
  uint64_t samples = 0;  // 0 when unknown.
  // It is made of live rows, and later ones wait behind it: a receiver may demand their order.
  bool is_live = false;
  // This parent sends it, even while a sibling forwards the child.
  bool is_pinned = false;
  // When it was first refused, or was skipped or lost. It stays while a retry has it queued.
  std::optional<Time> since;
  std::string reason;
};

// Disjoint spans, in order of time.
class SpanList {
 public:
  // Past this, the nearest spans are joined, which may overstate a gap and never hides one.
  static constexpr size_t kMaxSpans = 1024;

  bool empty() const { return spans_.empty(); }
  size_t size() const { return spans_.size(); }
  auto begin() const { return spans_.begin(); }
  auto end() const { return spans_.end(); }
  const Span& back() const { return spans_.back(); }

  // The last span that ends by `time`.
  const Span* Before(Time time) const;

  // Replaces what lies in its range, and joins the spans of the same state that it touches.
  void Put(Span span);
  // Removes what lies in `range`, and returns it.
  std::vector<Span> Cut(TimeRange range);

 private:
  void JoinWithNext(size_t index);
  void JoinNearest();

  std::vector<Span> spans_;
};

}  // namespace gapless::forward
