#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/relabel/label_set.h"

namespace gapless::child {

// Which names are valid: any UTF-8, or those of Prometheus 2.
enum class NameScheme : uint8_t { kUtf8, kLegacy };

bool IsValidLabelName(std::string_view name, NameScheme scheme);

enum class RelabelAction : uint8_t {
  kReplace,
  kKeep,
  kDrop,
  kKeepEqual,
  kDropEqual,
  kHashMod,
  kLabelMap,
  kLabelDrop,
  kLabelKeep,
  kLowercase,
  kUppercase,
};

// In any case of letters.
std::optional<RelabelAction> ParseRelabelAction(std::string_view name);

// An entry of relabel_configs, as it is written.
struct RelabelConfig {
  RelabelAction action = RelabelAction::kReplace;
  std::optional<std::vector<std::string>> source_labels;
  std::string separator = ";";
  std::optional<std::string> regex;  // "(.*)" when absent.
  uint64_t modulus = 0;
  std::string target_label;
  std::string replacement = "$1";
  NameScheme names = NameScheme::kUtf8;

  friend bool operator==(const RelabelConfig&, const RelabelConfig&) = default;
};

// A list of compiled rules. Copies are cheap, and any number of threads may apply one at once.
class RelabelRules {
 public:
  // Refuses what Prometheus refuses.
  absl::Status Add(const RelabelConfig& config);

  bool empty() const { return rules_.empty(); }

  // False if a rule drops the labels. They may then point into these rules, or into a copy.
  [[nodiscard]] bool Apply(LabelSet& labels) const;

  // Whether they were written alike.
  bool operator==(const RelabelRules& other) const;

 private:
  class Rule;

  std::vector<std::shared_ptr<const Rule>> rules_;
};

}  // namespace gapless::child
