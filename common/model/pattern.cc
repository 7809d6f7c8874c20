#include "common/model/pattern.h"

#include <re2/re2.h>
#include <unictype.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/go_regex.h"

namespace gapless {
namespace {

// Takes NAME or {NAME} off the start of `text`. Empty, with `text` as it was, if there is neither.
std::string_view TakeReference(std::string_view& text) {
  const bool has_brace = text.starts_with('{');
  const std::string_view rest = text.substr(has_brace ? 1 : 0);
  size_t length = 0;
  while (const std::optional<Utf8Character> next = FirstCharacter(rest.substr(length))) {
    if (next->code_point != '_' &&
        !uc_is_general_category_withtable(next->code_point,
                                          UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_Nd)) {
      break;
    }
    length += next->bytes.size();
  }
  if (length == 0 || (has_brace && !rest.substr(length).starts_with('}'))) return {};
  text = rest.substr(length + (has_brace ? 1 : 0));
  return rest.substr(0, length);
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Compile(const std::string& regex, size_t max_bytes) {
  Pattern pattern;
  if (regex == "(.*)") return pattern;
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(static_cast<int64_t>(max_bytes));
  pattern.regex_ =
      std::make_shared<RE2>(absl::StrCat("^(?s:", WithPythonGroups(regex), ")$"), options);
  if (!pattern.regex_->ok()) {
    const std::string& error = pattern.regex_->error();
    return absl::InvalidArgumentError(absl::StrCat(
        "the regex ", Quoted(regex), " is not valid: ", error.substr(0, error.find(':'))));
  }
  return pattern;
}

bool Pattern::Match(std::string_view text, std::span<std::string_view> captures) const {
  if (text.data() == nullptr) text = "";
  if (regex_ == nullptr) {
    std::ranges::fill(captures, text);
    return true;
  }
  absl::InlinedVector<re2::StringPiece, 8> groups(captures.size());
  if (!regex_->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, groups.data(),
                     static_cast<int>(groups.size()))) {
    return false;
  }
  for (size_t i = 0; i < groups.size(); ++i) captures[i] = {groups[i].data(), groups[i].size()};
  return true;
}

std::vector<size_t> Pattern::GroupsOf(std::string_view reference) const {
  if (std::ranges::all_of(reference, absl::ascii_isdigit) &&
      (reference == "0" || !reference.starts_with('0'))) {
    const size_t last = regex_ == nullptr ? 1 : regex_->NumberOfCapturingGroups();
    size_t number = 0;
    if (absl::SimpleAtoi(ToAbsl(reference), &number) && number <= last) return {number};
    return {};
  }
  std::vector<size_t> groups;
  if (regex_ == nullptr) return groups;
  for (const auto& [number, name] : regex_->CapturingGroupNames()) {
    if (name == reference) groups.push_back(number);
  }
  return groups;
}

Template::Template(std::string_view text, const Pattern& pattern) {
  for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    AddLiteral(text.substr(0, at));
    text.remove_prefix(at + 1);
    const std::string_view reference = TakeReference(text);
    if (reference.empty()) {
      AddLiteral("$");
      if (text.starts_with('$')) text.remove_prefix(1);
    } else if (std::vector<size_t> groups = pattern.GroupsOf(reference); !groups.empty()) {
      captures_needed_ = std::max(captures_needed_, groups.back() + 1);
      pieces_.push_back({.groups = std::move(groups)});
    }
  }
  AddLiteral(text);
}

void Template::AddLiteral(std::string_view text) {
  if (text.empty()) return;
  if (pieces_.empty() || !pieces_.back().groups.empty()) pieces_.emplace_back();
  pieces_.back().literal += text;
}

std::string_view Template::Piece::TextFor(const Captures& captures) const {
  for (const size_t group : groups) {
    if (captures[group].data() != nullptr) return captures[group];
  }
  return literal;
}

std::string_view Template::Expand(const Captures& captures, std::string& buffer) const {
  if (pieces_.size() == 1) return pieces_.front().TextFor(captures);
  buffer.clear();
  for (const Piece& piece : pieces_) {
    buffer += piece.TextFor(captures).substr(0, kMaxRelabelledBytes - buffer.size());
  }
  return buffer;
}

}  // namespace gapless
