#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selector.h"

namespace gapless::query_api {

// A selector of series, with each of its matchers in the form that the label index can answer.
class Match {
 public:
  // A series must have a label that meets `need`, or it must have none.
  struct Condition {
    bool Accepts(std::string_view value) const {
      return (need.accepts ? need.accepts(value) : need.value == value) == is_required;
    }
    // Whether the series of one part all meet it, or all do not.
    bool is_of_whole_parts() const;

    Selector::Need need;
    bool is_required = true;
  };

  // None chooses a series of exemplars.
  static Match OfAll();
  static absl::StatusOr<Match> From(std::span<const Matcher> matchers,
                                    size_t regex_bytes = kMaxRegexMemoryBytes);
  Match(Match&&) = default;
  Match& operator=(Match&&) = default;

  // It must be shown dimensions without the label of their kind.
  const Selector& selector() const { return selector_; }
  // Together they say all that the selector does, but for what it says of the child.
  const std::vector<Condition>& conditions() const { return conditions_; }

 private:
  Match();

  Selector selector_;
  std::vector<Selector> sources_;  // The conditions point into these.
  std::vector<Condition> conditions_;
};

}  // namespace gapless::query_api
