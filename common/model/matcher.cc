#include "common/model/matcher.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/query_text.h"

namespace gapless {

absl::StatusOr<std::vector<Matcher>> ParseMatchers(std::string_view selector) {
  if (selector.size() > kMaxSelectorBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a selector of ", selector.size(),
                                                   " bytes, and the limit is ", kMaxSelectorBytes));
  }
  QueryText text(selector);
  absl::StatusOr<std::vector<Matcher>> matchers = text.TakeSelector();
  if (matchers.ok() && !text.Rest().empty()) {
    matchers = text.Expected("the end of a series selector such as name{a=\"b\"}");
  }
  if (matchers.ok()) return matchers;
  return absl::InvalidArgumentError(
      absl::StrCat("selector ", Quoted(selector), ": ", matchers.status().message()));
}

}  // namespace gapless
