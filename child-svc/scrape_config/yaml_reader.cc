#include "child-svc/scrape_config/yaml_reader.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/base/units.h"

namespace gapless::child {
namespace {

constexpr auto kTrueWords = std::to_array<std::string_view>(
    {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"});
constexpr auto kFalseWords = std::to_array<std::string_view>(
    {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"});

// YAML 1.1 has 1_000, 0x10, 0b11, and both 0o17 and 017 for fifteen.
std::optional<uint64_t> ParseYamlInteger(const std::string& text) {
  const std::string bare = absl::AsciiStrToLower(absl::StrReplaceAll(text, {{"_", ""}}));
  std::string_view digits = bare;
  if (digits.starts_with('+')) digits.remove_prefix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, radix] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!digits.starts_with(prefix)) continue;
    digits.remove_prefix(2);
    base = radix;
    break;
  }
  uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

// Unlike in the child's flags, a KB is 1024 bytes, and parts add up, as in 1MB512KB.
std::optional<uint64_t> ParseBinarySize(const std::string& text) {
  static constexpr re2::LazyRE2 kPart = {R"((\d+\.?\d*|\.\d+)(?:([KMGTPE])i?)?B)"};
  if (text == "0") return 0;
  re2::StringPiece rest(text);
  double bytes = 0;
  do {
    double count = 0;
    std::string unit;
    if (!RE2::Consume(&rest, *kPart, &count, &unit)) return std::nullopt;
    bytes += std::ldexp(count, 10 * static_cast<int>(std::string_view(" KMGTPE").find(unit)));
  } while (!rest.empty());
  if (bytes >= 0x1p63) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::string JoinPath(const std::filesystem::path& directory, const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  return (directory / path).lexically_normal();
}

}  // namespace

YamlFile::YamlFile(std::string_view text, std::string path) : path_(std::move(path)) {
  absl::StatusOr<std::unique_ptr<YamlTree>> tree = YamlTree::Parse(text, path_);
  status_ = tree.status();
  if (!tree.ok()) return;
  tree_ = *std::move(tree);
  if (tree_->has_more_documents) {
    notices_.push_back(absl::StrCat(path_, ": all after the first YAML document is ignored"));
  }
}

YamlValue YamlFile::root() { return {this, tree_ ? tree_->root : nullptr, "", 1}; }

bool YamlValue::is_empty_list() const {
  return is_present() && node_->kind == YamlNode::Kind::kList && node_->items.empty();
}

void YamlValue::Fail(const std::string& problem) const {
  if (has_failed()) return;
  file_->status_ =
      absl::InvalidArgumentError(absl::StrCat(file_->path_, ":", line_, ": ", problem));
}

void YamlValue::Notice(const std::string& text) const {
  file_->notices_.push_back(absl::StrCat(file_->path_, ":", line_, ": ", text));
}

void YamlValue::Expected(const char* expected) const {
  Fail(absl::StrCat("expected ", expected, key_.empty() ? "" : " for " + QuotedKey(key_)));
}

bool YamlValue::Is(YamlNode::Kind kind, const char* expected) const {
  if (!is_set()) return false;
  if (node_->kind != kind) Expected(expected);
  return node_->kind == kind;
}

std::string YamlValue::Text(std::string_view absent) const {
  if (!is_present()) return std::string(absent);
  return Is(YamlNode::Kind::kScalar, "text") ? node_->text : "";
}

bool YamlValue::Bool(bool absent) const {
  if (!is_set()) return absent && !is_present();
  const bool is_true = std::ranges::count(kTrueWords, node_->text) > 0;
  if (!node_->is_plain || (!is_true && std::ranges::count(kFalseWords, node_->text) == 0)) {
    Expected("true or false, without quotes,");
  }
  return is_true;
}

Millis YamlValue::Duration(Millis absent) const {
  if (!is_set()) return is_present() ? Millis(0) : absent;
  const std::optional<Millis> duration = ParseDuration(node_->text);
  if (!duration) Expected("a duration such as 15s or 1m30s");
  return duration.value_or(absent);
}

double YamlValue::Number() const {
  if (!is_set()) return 0;
  double number = 0;
  if (node_->is_plain && absl::SimpleAtod(node_->text, &number) && std::isfinite(number)) {
    return number;
  }
  Expected("a number, without quotes,");
  return 0;
}

uint64_t YamlValue::Count() const {
  if (!is_set()) return 0;
  const std::optional<uint64_t> count = ParseYamlInteger(node_->text);
  if (count && node_->is_plain) return *count;
  const double number = Number();  // Such as 1e6.
  if (number >= 0 && number < 0x1p64) return static_cast<uint64_t>(number);
  Expected("a count of 0 or more");
  return 0;
}

uint64_t YamlValue::Size() const {
  if (!is_set()) return 0;
  const std::optional<uint64_t> bytes = ParseBinarySize(node_->text);
  if (!bytes) Expected("a size such as 512KB or 10MB");
  return bytes.value_or(0);
}

std::string YamlValue::Path() const {
  return JoinPath(std::filesystem::path(file_->path_).parent_path(), Text());
}

std::string YamlValue::PathPattern() const {
  const std::string pattern = Text();
  if (pattern.find('/', pattern.find('*')) != std::string::npos) {
    Expected("a path that has * only in its last part");
  }
  const std::string directory = std::filesystem::path(file_->path_).parent_path();
  return JoinPath(
      absl::StrReplaceAll(directory, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}}),
      pattern);
}

std::vector<YamlValue> YamlValue::Items() const {
  std::vector<YamlValue> items;
  if (!Is(YamlNode::Kind::kList, "a list")) return items;
  for (const YamlNode* item : node_->items) items.push_back({file_, item, key_, item->line});
  return items;
}

std::vector<std::string> YamlValue::Texts() const {
  std::vector<std::string> texts;
  for (const YamlValue& item : Items()) texts.push_back(item.Text());
  return texts;
}

std::vector<YamlValue> YamlValue::Entries() const {
  std::vector<YamlValue> entries;
  if (!Is(YamlNode::Kind::kMap, "keys with values")) return entries;
  for (const auto& [name, entry] : node_->entries) {
    entries.push_back({file_, entry.value, name, entry.line});
  }
  return entries;
}

YamlKeys::YamlKeys(const YamlValue& map) : map_(map) {
  map.Is(YamlNode::Kind::kMap, "keys with values");
}

YamlValue YamlKeys::operator[](std::string_view key) {
  if (map_.is_present()) {
    if (const auto found = map_.node_->entries.find(key); found != map_.node_->entries.end()) {
      asked_.insert(found->first);
      return {map_.file_, found->second.value, found->first, found->second.line};
    }
  }
  return {map_.file_, nullptr, "", map_.line_};
}

void YamlKeys::Unsupported(std::string_view key) {
  const YamlValue value = (*this)[key];
  if (value.is_set() && !value.is_empty_list()) value.Fail(QuotedKey(key) + " is not supported");
}

void YamlKeys::Ignored(std::string_view key, const char* reason) {
  const YamlValue value = (*this)[key];
  if (value.is_set() && !value.is_empty_list()) {
    value.Notice(absl::StrCat(ToAbsl(key), " is ignored: ", reason));
  }
}

void YamlKeys::RefuseOthers() const {
  for (const YamlValue& entry : map_.Entries()) {
    if (asked_.contains(entry.key())) continue;
    entry.Fail(absl::StrCat("unknown key ", QuotedKey(entry.key()),
                            map_.key().empty() ? "" : " in " + QuotedKey(map_.key())));
  }
}

}  // namespace gapless::child
