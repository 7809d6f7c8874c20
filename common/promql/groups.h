#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/status.h"
#include "common/promql/budget.h"

namespace gapless::promql {

// A T for each set of labels, in the order in which they came. A new one is T(budget).
template <typename T>
class Groups {
 public:
  explicit Groups(Budget& budget) : lease_(budget) {}

  Budget& budget() const { return lease_.budget(); }

  // The result lasts until the next is added.
  T& Find(const Labels& labels) {
    const auto [entry, is_new] = indexes_.try_emplace(labels, groups_.size());
    if (is_new) {
      groups_.emplace_back(labels, T(budget()));
      lease_.AddEntry(labels);
    }
    return groups_[entry->second].second;
  }

  T* FindExisting(const Labels& labels) {
    const auto entry = indexes_.find(labels);
    return entry == indexes_.end() ? nullptr : &groups_[entry->second].second;
  }

  // Gives each up to `take(Labels, T)`, until that fails.
  template <typename Take>
  absl::Status Drain(Take take) {
    indexes_ = {};
    for (auto& [labels, group] : groups_) {
      GAPLESS_RETURN_IF_ERROR(take(std::move(labels), std::move(group)));
    }
    return absl::OkStatus();
  }

 private:
  Lease lease_;
  absl::flat_hash_map<Labels, size_t> indexes_;
  std::vector<std::pair<Labels, T>> groups_;
};

}  // namespace gapless::promql
