#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/matcher.h"
#include "common/model/plain_name.h"

namespace gapless {

// Reads the words of PromQL from the front of a text, for selectors and for whole queries. Each
// call first passes over blanks and comments. After an error, position() is where it was found.
class QueryText {
 public:
  explicit QueryText(std::string_view text) : text_(text), rest_(text) {}

  std::string_view Rest();
  size_t position() const { return text_.size() - rest_.size(); }
  void Skip(size_t bytes) { rest_.remove_prefix(bytes); }

  // Whether `token` comes next. If so, it is taken.
  bool Take(std::string_view token);
  // Empty if no name comes next.
  std::string_view TakeName(NameKind kind);
  bool IsAtString() { return Rest().substr(0, 1).find_first_of("\"'`") == 0; }
  // `what` names the string in an error.
  absl::StatusOr<std::string> TakeString(std::string_view what);
  // A metric name, matchers in braces, or both. The name becomes the first matcher.
  absl::StatusOr<std::vector<Matcher>> TakeSelector();

  absl::Status Expected(std::string_view what) const;

 private:
  std::optional<MatchOperator> TakeOperator();
  absl::StatusOr<std::string> TakeEscape(char quote);
  absl::StatusOr<Matcher> TakeMatcher();

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace gapless
