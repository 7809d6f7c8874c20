#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "common/base/time.h"

namespace gapless {

// Maps spans of time to values. The spans are sorted and disjoint, and neighbours that touch and
// have equal values are merged. Time without a value is a "hole". The map is a flat vector, so it
// suits only a small number of spans.
template <typename Value>
class IntervalMap {
 public:
  struct Span {
    TimeRange range;
    Value value;

    friend bool operator==(const Span&, const Span&) = default;
  };

  IntervalMap() = default;
  // The inverse of spans().
  explicit IntervalMap(std::span<const Span> spans) : spans_(spans.begin(), spans.end()) {}

  std::span<const Span> spans() const { return spans_; }
  bool empty() const { return spans_.empty(); }
  size_t size() const { return spans_.size(); }
  auto begin() const { return spans_.begin(); }
  auto end() const { return spans_.end(); }
  const Span& front() const { return spans_.front(); }
  const Span& back() const { return spans_.back(); }

  // Calls `change(std::optional<Value>)` for each span and each hole within `range`, and makes the
  // result the new value there. As an argument and as a result, std::nullopt stands for a hole.
  template <typename Change>
  void Update(TimeRange range, Change change) {
    if (range.empty()) return;
    std::vector<Span> result;
    const auto add = [&](TimeRange piece, const std::optional<Value>& value) {
      if (piece.empty() || !value) return;
      if (!result.empty() && result.back().range.before == piece.after &&
          result.back().value == *value) {
        result.back().range.before = piece.before;
      } else {
        result.push_back({piece, *value});
      }
    };
    Time done = range.after;
    const auto change_until = [&](Time until, const std::optional<Value>& value) {
      until = std::min(until, range.before);
      if (until <= done) return;
      add({done, until}, change(value));
      done = until;
    };
    for (const Span& span : spans_) {
      add({span.range.after, std::min(span.range.before, range.after)}, span.value);
      change_until(span.range.after, std::nullopt);
      change_until(span.range.before, span.value);
      add({std::max(span.range.after, range.before), span.range.before}, span.value);
    }
    change_until(range.before, std::nullopt);
    spans_ = std::move(result);
  }

  void Set(TimeRange range, Value value) {
    Update(range, [&](const std::optional<Value>&) { return std::optional(value); });
  }

  void Erase(TimeRange range) {
    EraseIf(range, [](const Value&) { return true; });
  }

  template <typename Predicate>
  void EraseIf(TimeRange range, Predicate matches) {
    if (!Overlaps(range)) return;
    Update(range, [&](const std::optional<Value>& value) {
      return value && !matches(*value) ? value : std::nullopt;
    });
  }

  bool Overlaps(TimeRange range) const {
    return std::ranges::any_of(spans_,
                               [&](const Span& span) { return span.range.Overlaps(range); });
  }

  // Null for a hole.
  const Span* At(Time time) const {
    const auto it = std::ranges::partition_point(
        spans_, [&](const Span& span) { return span.range.before < time; });
    return it != spans_.end() && it->range.Contains(time) ? &*it : nullptr;
  }

  // The spans that overlap `range`, cut to it.
  std::vector<Span> Within(TimeRange range) const {
    std::vector<Span> found;
    for (const Span& span : spans_) {
      if (span.range.Overlaps(range)) found.push_back({span.range.Intersect(range), span.value});
    }
    return found;
  }

  // The pieces of `range` that have no value.
  std::vector<TimeRange> Holes(TimeRange range) const {
    std::vector<TimeRange> holes;
    for (const Span& span : Within(range)) {
      if (range.after < span.range.after) holes.push_back({range.after, span.range.after});
      range.after = span.range.before;
    }
    if (!range.empty()) holes.push_back(range);
    return holes;
  }

  Millis TotalLength() const {
    Millis total{0};
    for (const Span& span : spans_) total += span.range.length();
    return total;
  }

  // Joins the two neighbours that have the lowest `cost(Span, Span)`, again and again, until at
  // most `limit` spans remain. A joined span covers the hole between the two as well, and has the
  // value `join(Value, Value)`.
  template <typename Cost, typename Join>
  void Coarsen(size_t limit, Cost cost, Join join) {
    while (spans_.size() > std::max<size_t>(limit, 1)) {
      size_t best = 0;
      for (size_t i = 1; i + 1 < spans_.size(); ++i) {
        if (cost(spans_[i], spans_[i + 1]) < cost(spans_[best], spans_[best + 1])) best = i;
      }
      Set(spans_[best].range.Hull(spans_[best + 1].range),
          join(spans_[best].value, spans_[best + 1].value));
    }
  }

  friend bool operator==(const IntervalMap&, const IntervalMap&) = default;

 private:
  std::vector<Span> spans_;
};

}  // namespace gapless
