#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/selector.h"

namespace gapless {

// An operator's order that some samples of a child must not exist. It is kept for ever, so that no
// peer, backup or import brings them back. What is deleted is often a label that leaked. So of each
// value that a selector compares with = or !=, the order keeps only a salted hash.
class Deletion {
 public:
  using Selectors = std::vector<std::vector<Matcher>>;

  // `id` is random. A series is chosen if any of the selectors chooses it.
  static absl::StatusOr<Deletion> Of(uint64_t id, TimeRange range, Selectors selectors);
  // The same, from what `concealed` gave.
  static absl::StatusOr<Deletion> FromConcealed(uint64_t id, TimeRange range, Selectors concealed);

  // The same, for no later time than `end`.
  Deletion Until(Time end) const;

  uint64_t id() const { return id_; }
  TimeRange range() const { return range_; }
  const Selectors& concealed() const { return concealed_; }

  bool Chooses(std::string_view child, const Labels& chart, const Labels& dimension) const;
  // Whether it chooses any series that the chart could have.
  bool MayChoose(std::string_view child, const Labels& chart) const;
  // Whether it chooses every one.
  bool ChoosesAllOf(std::string_view child, const Labels& chart) const;

 private:
  bool MatchesChart(size_t selector, std::string_view child, const Labels& chart) const;
  bool Accepts(const Matcher& concealed, std::string_view value) const;

  uint64_t id_ = 0;
  TimeRange range_;
  Selectors concealed_;
  std::vector<Selector> regexes_;  // Those of each selector.
};

// A series whose labels have been erased keeps its place in its part, under this stand-in. All
// stores derive the same one, so they go on numbering the part's series alike.
Labels StandInFor(const Labels& dimension);
bool IsStandIn(const Labels& dimension);

}  // namespace gapless
