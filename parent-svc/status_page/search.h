#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selector.h"
#include "common/store/catalog/part.h"

namespace gapless::status_page {

// What is typed into a search field. A selector, or a matcher with a quoted value such as rack="1",
// matches exactly, as in PromQL. Each other word must occur in a name or in label=value, whatever
// the case of its ASCII letters.
class Search {
 public:
  // Matches everything.
  Search() = default;

  // Fails only for a matcher that is whole and invalid, so that any text can be typed bit by bit.
  static absl::StatusOr<Search> Parse(std::string_view text);

  // Without the words.
  const Selector& selector() const { return selector_; }

  bool MatchesChild(std::string_view name, const Labels& labels) const;
  // A matcher on the label of a series finds the charts that have such a series.
  bool MatchesPart(std::string_view child, const store::Part& part) const;

 private:
  bool HasWords(const Labels& labels, std::string_view name) const;

  Selector selector_;
  std::vector<std::string> words_;
};

}  // namespace gapless::status_page
