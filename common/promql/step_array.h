#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <vector>

#include "common/promql/budget.h"

namespace gapless::promql {

// An element for each step of a stretch, which grows on demand. So a series that lived for an hour
// of a week costs an hour. New elements are T().
template <typename T>
class StepArray {
 public:
  explicit StepArray(Budget& budget) : lease_(budget) {}

  bool empty() const { return elements_.empty(); }
  size_t begin_step() const { return first_; }
  size_t end_step() const { return first_ + elements_.size(); }
  auto steps() const { return std::views::iota(begin_step(), end_step()); }
  bool Covers(size_t step) const { return step - first_ < elements_.size(); }
  Budget& budget() const { return lease_.budget(); }

  T& operator[](size_t step) { return elements_[step - first_]; }
  const T& operator[](size_t step) const { return elements_[step - first_]; }

  // Grows to have the step.
  T& At(size_t step) {
    if (!Covers(step)) Cover(step, step + 1);
    return (*this)[step];
  }

  void Cover(size_t begin, size_t end) {
    if (begin >= end) return;
    if (empty()) first_ = begin;
    if (begin < first_) {
      // At least twice the size, or growing backwards step by step would take quadratic time.
      const size_t added = std::min(first_, std::max(first_ - begin, elements_.size()));
      std::vector<T> grown(added + elements_.size());
      std::ranges::move(elements_, grown.begin() + added);
      elements_ = std::move(grown);
      first_ -= added;
    }
    if (end > end_step()) elements_.resize(end - first_);
    lease_.Set(elements_.capacity() * sizeof(T));  // NOLINT(bugprone-sizeof-expression): any T.
  }

 private:
  Lease lease_;
  size_t first_ = 0;
  std::vector<T> elements_;
};

}  // namespace gapless::promql
