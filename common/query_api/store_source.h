#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "common/promql/source.h"
#include "common/store/store.h"

namespace gapless::query_api {

// Is shown what a query selects, before its samples are read. The calls hold the store's lock.
class SelectionObserver {
 public:
  virtual ~SelectionObserver() = default;

  // Each child that a selector may choose series of, whether or not it has any.
  virtual void OnChild(const store::ChildStore& child, const promql::Windows& windows) = 0;
  // Each part of floats or histograms that it chooses series of, if the part's extent overlaps
  // the windows' hull. So it meets also those whose samples are all missing.
  virtual void OnPart(const store::ChildStore& child, const store::Part& part, DimensionMask chosen,
                      const promql::Windows& windows) = 0;
};

// A store, as the PromQL engine sees it.
class StoreSource final : public promql::Source {
 public:
  // It shows `only_child`, or every child if that is empty.
  StoreSource(store::Store& store, std::string only_child, SelectionObserver* observer = nullptr)
      : store_(store), only_child_(std::move(only_child)), observer_(observer) {}

  absl::StatusOr<std::vector<promql::Batch>> Select(const Selector& selector,
                                                    const promql::Windows& windows,
                                                    Admit admit) override;

 private:
  store::Store& store_;
  const std::string only_child_;
  SelectionObserver* const observer_;
};

}  // namespace gapless::query_api
