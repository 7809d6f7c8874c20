#include "child-svc/relabel/relabel.h"

#include <openssl/evp.h>
#include <re2/re2.h>
#include <unicase.h>
#include <unistr.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/pattern.h"
#include "common/model/plain_name.h"

namespace gapless::child {
namespace {

// Each labelmap could double the labels. Like kMaxRelabelledBytes, this is far past a series'
// limit.
constexpr size_t kMaxMappedLabels = 4096;

// In the order of RelabelAction.
constexpr auto kActionNames =
    std::to_array<const char*>({"replace", "keep", "drop", "keepequal", "dropequal", "hashmod",
                                "labelmap", "labeldrop", "labelkeep", "lowercase", "uppercase"});

bool IsValidNameTemplate(const std::string& text, NameScheme scheme) {
  static constexpr re2::LazyRE2 kLegacy = {R"(([a-zA-Z_]|\$\w|\$\{\w+\})(\w|\$\w|\$\{\w+\})*)"};
  return scheme == NameScheme::kLegacy ? RE2::FullMatch(text, *kLegacy)
                                       : IsValidLabelName(text, scheme);
}

// What is wrong with the rule, to follow the name of its action. Empty if nothing is.
std::string FaultOf(const RelabelConfig& config) {
  using enum RelabelAction;
  const RelabelConfig defaults;
  const RelabelAction action = config.action;
  const bool has_replacement = config.replacement != defaults.replacement;
  const bool has_extras =
      has_replacement || config.modulus != 0 || config.separator != defaults.separator;
  if (action == kKeep || action == kDrop) return "";
  if (action == kLabelDrop || action == kLabelKeep) {
    return has_extras || config.source_labels || !config.target_label.empty() ? "takes only regex"
                                                                              : "";
  }
  if (action == kLabelMap) {
    return IsValidNameTemplate(config.replacement, config.names)
               ? ""
               : absl::StrCat("cannot have the replacement ", Quoted(config.replacement));
  }
  if (config.target_label.empty()) return "needs target_label";
  if (action == kReplace ? !IsValidNameTemplate(config.target_label, config.names)
                         : !IsValidLabelName(config.target_label, config.names)) {
    return absl::StrCat("cannot have the target_label ", Quoted(config.target_label));
  }
  if (action == kHashMod && config.modulus == 0) return "needs a modulus above 0";
  if ((action == kLowercase || action == kUppercase) && has_replacement) {
    return "takes no replacement";
  }
  if ((action == kKeepEqual || action == kDropEqual) && (has_extras || config.regex)) {
    return "takes only source_labels and target_label";
  }
  return "";
}

// The second half of the MD5 sum, big end first.
uint64_t ShardHash(std::string_view text) {
  // This is no matter of security, so it must also work where OpenSSL is held to FIPS.
  static const EVP_MD* const kMd5 = EVP_MD_fetch(nullptr, "MD5", "-fips");
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  GAPLESS_CHECK(EVP_Digest(text.data(), text.size(), sum.data(), nullptr, kMd5, nullptr) == 1);
  uint64_t hash = 0;
  for (size_t i = 8; i < 16; ++i) hash = hash << 8 | sum[i];
  return hash;
}

// One character for each, as in Go: "ß" has no capital. A broken byte becomes U+FFFD.
std::string_view ChangeCase(std::string_view text, ucs4_t (*change)(ucs4_t), std::string& buffer) {
  buffer.clear();
  while (!text.empty()) {
    const Utf8Character next =
        FirstCharacter(text).value_or(Utf8Character{0xfffd, text.substr(0, 1)});
    std::array<uint8_t, 4> bytes{};
    const int length = u8_uctomb(bytes.data(), change(next.code_point), bytes.size());
    buffer.append(bytes.begin(), bytes.begin() + length);
    text.remove_prefix(next.bytes.size());
  }
  return buffer;
}

}  // namespace

bool IsValidLabelName(std::string_view name, NameScheme scheme) {
  return !name.empty() &&
         (scheme == NameScheme::kLegacy ? IsPlainName(name, NameKind::kLabel) : IsValidUtf8(name));
}

std::optional<RelabelAction> ParseRelabelAction(std::string_view name) {
  for (size_t i = 0; i < kActionNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(ToAbsl(name), kActionNames[i])) return static_cast<RelabelAction>(i);
  }
  return std::nullopt;
}

class RelabelRules::Rule {
 public:
  Rule(RelabelConfig config, Pattern pattern)
      : config_(std::move(config)),
        pattern_(std::move(pattern)),
        target_(config_.target_label, pattern_),
        replacement_(config_.replacement, pattern_) {}

  const RelabelConfig& config() const { return config_; }

  bool Apply(LabelSet& labels, std::string& buffer) const {
    using enum RelabelAction;
    const std::string& target = config_.target_label;
    const std::string_view source = SourceOf(labels, buffer);
    switch (config_.action) {
      case kKeep:
      case kDrop:
        return pattern_.Match(source) == (config_.action == kKeep);
      case kKeepEqual:
      case kDropEqual:
        return (labels.Get(target) == source) == (config_.action == kKeepEqual);
      case kReplace:
        Replace(source, labels, buffer);
        break;
      case kHashMod:
        labels.Set(target, labels.Keep(std::to_string(ShardHash(source) % config_.modulus)));
        break;
      case kLowercase:
        labels.Set(target, labels.Keep(ChangeCase(source, uc_tolower, buffer)));
        break;
      case kUppercase:
        labels.Set(target, labels.Keep(ChangeCase(source, uc_toupper, buffer)));
        break;
      case kLabelMap:
        MapNames(labels, buffer);
        break;
      case kLabelDrop:
      case kLabelKeep:
        labels.RemoveIf([&](const Label& label) {
          return pattern_.Match(label.name) == (config_.action == kLabelDrop);
        });
        break;
    }
    return true;
  }

 private:
  // Like Expanded(), it returns text that lasts as long as the labels do.
  std::string_view SourceOf(LabelSet& labels, std::string& buffer) const {
    if (!config_.source_labels) return {};
    const std::vector<std::string>& names = *config_.source_labels;
    if (names.size() == 1) return labels.Get(names.front());
    buffer.clear();
    for (size_t i = 0; i < names.size() && buffer.size() < kMaxRelabelledBytes; ++i) {
      if (i > 0) buffer += config_.separator;
      buffer += labels.Get(names[i]).substr(0, kMaxRelabelledBytes);
    }
    return labels.Keep(buffer);
  }

  static std::string_view Expanded(const Template& text, const Captures& captures, LabelSet& labels,
                                   std::string& buffer) {
    const std::string_view result = text.Expand(captures, buffer);
    return result.data() == buffer.data() ? labels.Keep(result) : result;
  }

  void Replace(std::string_view source, LabelSet& labels, std::string& buffer) const {
    Captures captures(std::max(target_.captures_needed(), replacement_.captures_needed()));
    if (!pattern_.Match(source, captures)) return;
    const std::string_view name = Expanded(target_, captures, labels, buffer);
    if (!IsValidLabelName(name, config_.names)) return;
    labels.Set(name, Expanded(replacement_, captures, labels, buffer));
  }

  void MapNames(LabelSet& labels, std::string& buffer) const {
    struct Copy {
      std::string_view from;
      Label to;
    };
    absl::InlinedVector<Copy, 16> copies;
    Captures captures(replacement_.captures_needed());
    for (const Label& label : labels.labels()) {
      if (!pattern_.Match(label.name, captures)) continue;
      copies.push_back(
          {label.name, {Expanded(replacement_, captures, labels, buffer), label.value}});
    }
    // Of two that get the same name, the later in the alphabet wins.
    std::ranges::sort(copies, {}, &Copy::from);
    for (const Copy& copy : copies) {
      if (labels.labels().size() < kMaxMappedLabels) labels.Set(copy.to.name, copy.to.value);
    }
  }

  const RelabelConfig config_;
  const Pattern pattern_;
  const Template target_;
  const Template replacement_;
};

absl::Status RelabelRules::Add(const RelabelConfig& config) {
  if (const std::string fault = FaultOf(config); !fault.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the action ", kActionNames[static_cast<size_t>(config.action)], " ", fault));
  }
  GAPLESS_ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(config.regex.value_or("(.*)")));
  rules_.push_back(std::make_shared<Rule>(config, std::move(pattern)));
  return absl::OkStatus();
}

bool RelabelRules::Apply(LabelSet& labels) const {
  thread_local std::string buffer;
  return std::ranges::all_of(rules_, [&](const auto& rule) { return rule->Apply(labels, buffer); });
}

bool RelabelRules::operator==(const RelabelRules& other) const {
  return std::ranges::equal(rules_, other.rules_, [](const auto& ours, const auto& theirs) {
    return ours->config() == theirs->config();
  });
}

}  // namespace gapless::child
