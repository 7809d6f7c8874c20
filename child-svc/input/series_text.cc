#include "child-svc/input/series_text.h"

#include "child-svc/input/words.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/plain_name.h"
#include "common/model/series_name.h"

namespace gapless::child {

std::optional<size_t> QuotedLength(std::string_view text) {
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\') ++i;
  }
  return std::nullopt;
}

std::string Unescape(std::string_view text, bool escaped_quotes) {
  std::string result;
  result.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = text[i] == '\\' && i + 1 < text.size() ? text[i + 1] : '\0';
    if (next == 'n' || next == '\\' || (next == '"' && escaped_quotes)) {
      result += next == 'n' ? '\n' : next;
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

absl::Status SeriesParser::Parse(std::string_view text) {
  labels_.clear();
  unescaped_.clear();
  const std::string_view name = text.substr(0, PlainNameLength(text, NameKind::kMetric));
  rest_ = text.substr(name.size());
  if (!name.empty()) labels_.push_back({kNameLabel, name});
  if (Take('{')) {
    GAPLESS_RETURN_IF_ERROR(TakeLabels());
    return rest_.empty() ? absl::OkStatus() : Expected("a value after the labels");
  }
  if (!name.empty() && rest_.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " does not start like name{label=\"text\"} value; a name that is not ",
      "[a-zA-Z_:][a-zA-Z0-9_:]* is written {\"name\",label=\"text\"}"));
}

absl::Status SeriesParser::TakeLabels() {
  while (!Take('}')) {
    if (labels_.size() == kMaxLabels) {
      return absl::InvalidArgumentError(absl::StrCat("more labels than the limit of ", kMaxLabels));
    }
    GAPLESS_RETURN_IF_ERROR(TakeLabel());
    Take(',');  // Prometheus does not insist on it.
  }
  return absl::OkStatus();
}

absl::Status SeriesParser::TakeLabel() {
  const bool quoted = rest_.starts_with('"');
  std::string_view name = rest_.substr(0, PlainNameLength(rest_, NameKind::kLabel));
  rest_.remove_prefix(name.size());
  if (quoted) {
    GAPLESS_ASSIGN_OR_RETURN(name, TakeQuoted());
  } else if (name.empty()) {
    return Expected("a label name or }");
  }
  if (!Take('=')) {
    if (!quoted || !(rest_.starts_with(',') || rest_.starts_with('}'))) {
      return Expected("= after a label name (one that is not [a-zA-Z0-9_]* needs double quotes)");
    }
    labels_.push_back({kNameLabel, name});
    return absl::OkStatus();
  }
  SkipBlanks(rest_);
  if (!rest_.starts_with('"')) return Expected("a label value in straight double quotes");
  GAPLESS_ASSIGN_OR_RETURN(const std::string_view value, TakeQuoted());
  labels_.push_back({name, value});
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> SeriesParser::TakeQuoted() {
  const std::optional<size_t> length = QuotedLength(rest_);
  if (!length) return Expected("a closing quote (within quotes, write \\\\, \\\" and \\n)");
  const std::string_view text = rest_.substr(1, *length - 2);
  rest_.remove_prefix(*length);
  if (text.find('\\') == std::string_view::npos) return text;
  return std::string_view(unescaped_.emplace_back(Unescape(text, /*escaped_quotes=*/true)));
}

bool SeriesParser::Take(char token) {
  SkipBlanks(rest_);
  if (!rest_.starts_with(token)) return false;
  rest_.remove_prefix(1);
  return true;
}

absl::Status SeriesParser::Expected(const char* what) const {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", what, ", found ", rest_.empty() ? "nothing" : Quoted(rest_)));
}

}  // namespace gapless::child
