#include "common/flags/flag_sources.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace gapless::flags {
namespace {

// Splits a list at its commas. A series selector such as {a="}",b="c"} must stay whole, so commas
// within braces do not count, and neither do braces within a selector's quotes.
std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items(1);
  int depth = 0;
  char quote = '\0';
  bool escaped = false;
  for (const char c : text) {
    if (quote != '\0') {
      if (c == quote && !escaped) quote = '\0';
      escaped = !escaped && c == '\\' && quote != '`';
    } else if (depth > 0 && (c == '"' || c == '\'' || c == '`')) {
      quote = c;
    } else if (c == '{' || c == '}') {
      depth += c == '{' ? 1 : -1;
    }
    if (c == ',' && depth <= 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  std::erase(items, "");
  return items;
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (absl::ascii_tolower(c) == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool Note(absl::Status status, Faults& faults) {
  if (status.ok()) return true;
  faults.push_back(std::move(status));
  return false;
}

Settings ReadEnvironment(std::span<const Flag> flags, const FlagSet::Environment& environment) {
  Settings settings;
  for (const Flag& flag : flags) {
    const std::string variable = VariableOf(flag);
    const char* const raw = environment(variable.c_str());
    // A value from a file often ends in a newline, and templates leave unused variables empty.
    const std::string text(absl::StripAsciiWhitespace(raw == nullptr ? "" : raw));
    if (text.empty()) continue;
    settings[flag.name] = {absl::StrCat(variable, " in the environment"),
                           flag.kind == Flag::Kind::kList ? SplitList(text) : std::vector{text}};
  }
  return settings;
}

std::string VariableOf(const Flag& flag) {
  return absl::StrCat("GAPLESS_",
                      absl::AsciiStrToUpper(absl::StrReplaceAll(flag.name, {{"-", "_"}})));
}

std::string SuggestFlag(std::span<const Flag> flags, std::string_view name,
                        std::string_view prefix) {
  const auto distance = [&](const Flag& flag) { return EditDistance(name, flag.name); };
  const Flag& nearest = *std::ranges::min_element(flags, {}, distance);
  if (distance(nearest) > nearest.name.size() / 2) return "; --help lists the flags";
  return absl::StrCat("; did you mean ", ToAbsl(prefix), nearest.name, "?");
}

}  // namespace gapless::flags
