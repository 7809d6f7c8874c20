#include "child-svc/otlp/names.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"

namespace gapless::child::otlp {
namespace {

using UnitWord = std::pair<std::string_view, std::string_view>;

// UCUM writes kBy, but instruments often have KBy.
constexpr auto kUnits = std::to_array<UnitWord>({
    {"d", "days"},         {"h", "hours"},         {"min", "minutes"},
    {"s", "seconds"},      {"ms", "milliseconds"}, {"us", "microseconds"},
    {"ns", "nanoseconds"}, {"By", "bytes"},        {"KiBy", "kibibytes"},
    {"MiBy", "mebibytes"}, {"GiBy", "gibibytes"},  {"TiBy", "tebibytes"},
    {"kBy", "kilobytes"},  {"KBy", "kilobytes"},   {"MBy", "megabytes"},
    {"GBy", "gigabytes"},  {"TBy", "terabytes"},   {"m", "meters"},
    {"V", "volts"},        {"A", "amperes"},       {"J", "joules"},
    {"W", "watts"},        {"g", "grams"},         {"Cel", "celsius"},
    {"Hz", "hertz"},       {"%", "percent"},       {"1", ""},
});
// Below the line, Prometheus reads m as a minute.
constexpr auto kPeriods = std::to_array<UnitWord>({
    {"s", "second"},
    {"m", "minute"},
    {"min", "minute"},
    {"h", "hour"},
    {"d", "day"},
    {"w", "week"},
    {"mo", "month"},
    {"y", "year"},
});

// Each run of other characters than letters, digits and `allowed` becomes one underscore.
std::string WithUnderscores(std::string_view text, char allowed) {
  std::string result;
  result.reserve(text.size());
  for (const char c : text) {
    if (c != '_' && (absl::ascii_isalnum(c) || c == allowed)) {
      result += c;
    } else if (!result.ends_with('_')) {
      result += '_';
    }
  }
  return result;
}

std::string JoinedWords(std::string_view text) {
  std::string words = WithUnderscores(text, ':');
  if (words.ends_with('_')) words.pop_back();
  if (words.starts_with('_')) words.erase(0, 1);
  return words;
}

// Without blanks, and without annotations such as {packet}.
std::string BareUnit(std::string_view unit) {
  std::string bare;
  bool is_annotation = false;
  for (const char c : unit) {
    is_annotation |= c == '{';
    if (!is_annotation && c != ' ') bare += c;
    is_annotation &= c != '}';
  }
  return bare;
}

std::string WordFor(std::string_view unit, std::span<const UnitWord> words) {
  const auto known = std::ranges::find(words, unit, &UnitWord::first);
  return JoinedWords(known == words.end() ? unit : known->second);
}

bool EndsInWord(const std::string& name, const std::string& word) {
  return name == word || name.ends_with("_" + word);
}

}  // namespace

std::string MetricName(std::string_view name, std::string_view unit, TypeSuffix suffix) {
  std::string result = JoinedWords(name);
  if (result.empty()) return result;
  const std::string bare = BareUnit(unit);
  const size_t slash = std::min(bare.find('/'), bare.size());
  const std::string period = WordFor(bare.substr(std::min(slash + 1, bare.size())), kPeriods);
  const bool is_ratio = suffix == TypeSuffix::kRatioIfUnitless && unit == "1";
  const std::array<std::string, 3> endings{
      is_ratio ? "ratio" : WordFor(bare.substr(0, slash), kUnits),
      period.empty() ? "" : "per_" + period, suffix == TypeSuffix::kTotal ? "total" : ""};

  // Take off the endings that the name has already, so that each comes once and in its place.
  for (auto ending = endings.rbegin(); ending != endings.rend(); ++ending) {
    if (ending->empty() || !EndsInWord(result, *ending)) continue;
    result.resize(result.size() - std::min(result.size(), ending->size() + 1));
  }
  for (const std::string& ending : endings) {
    if (!ending.empty()) result.append(result.empty() ? "" : "_").append(ending);
  }
  return absl::ascii_isdigit(result.front()) ? "_" + result : result;
}

std::string LabelName(std::string_view key) {
  std::string name = WithUnderscores(key, '_');
  if (!name.empty() && absl::ascii_isdigit(name.front())) name.insert(0, "key_");
  return name;
}

}  // namespace gapless::child::otlp
