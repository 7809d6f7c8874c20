#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/labels.h"

namespace gapless::child {

// The length, with both quotes, of the string that opens `text`. Nothing when it is not closed.
std::optional<size_t> QuotedLength(std::string_view text);

// Resolves \\, \n and perhaps \". As in Prometheus, any other backslash stands for itself.
std::string Unescape(std::string_view text, bool escaped_quotes);

// Reads series as the text formats spell them: name{a="b"} or {"any name","any label"="b"}.
class SeriesParser {
 public:
  // Checks the syntax alone; SeriesName::From checks the rest. `text` is from SeriesTextOf.
  absl::Status Parse(std::string_view text);

  // With __name__. The caller may add to them. They point into `text` and into this parser, and
  // last until the next Parse.
  std::vector<Label>& labels() { return labels_; }

 private:
  absl::Status TakeLabels();
  absl::Status TakeLabel();
  absl::StatusOr<std::string_view> TakeQuoted();
  bool Take(char token);
  absl::Status Expected(const char* what) const;

  std::string_view rest_;
  std::vector<Label> labels_;
  std::deque<std::string> unescaped_;  // A deque never moves its elements.
};

}  // namespace gapless::child
