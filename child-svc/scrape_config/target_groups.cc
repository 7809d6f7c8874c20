#include "child-svc/scrape_config/target_groups.h"

#include <simdjson.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

// Counts while a list is read, so that one past a limit is refused before it fills the memory.
class ListSize {
 public:
  absl::Status AddTargets(size_t count) {
    targets_ += count;
    if (targets_ <= kMaxListedTargets) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("the limit is ", kMaxListedTargets, " targets"));
  }

  absl::Status AddLabels(const TargetGroup& group) {
    for (const auto& [name, value] : group.labels) {
      if (name.empty()) return absl::InvalidArgumentError("a label has no name");
      label_bytes_ += (name.size() + value.size()) * group.targets.size();
    }
    labels_ += group.labels.size() * group.targets.size();
    if (group.labels.size() <= kMaxGroupLabels && labels_ <= kMaxListedLabels &&
        label_bytes_ <= kMaxListedLabelBytes) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "the limit is ", kMaxGroupLabels, " labels for a group, and ", kMaxListedLabels,
        " labels or ", FormatSize(kMaxListedLabelBytes), " for all targets together"));
  }

 private:
  size_t targets_ = 0;
  size_t labels_ = 0;
  uint64_t label_bytes_ = 0;
};

LabelMap TargetAt(std::string_view address) {
  return {{std::string(kAddressLabel), std::string(address)}};
}

absl::Status ReadJsonAddresses(simdjson::dom::element json, ListSize& size, TargetGroup& group) {
  simdjson::dom::array addresses;
  if (json.get(addresses) != simdjson::SUCCESS) {
    return absl::InvalidArgumentError("targets must be a list");
  }
  GAPLESS_RETURN_IF_ERROR(size.AddTargets(addresses.size()));
  for (const simdjson::dom::element item : addresses) {
    std::string_view address;
    if (item.get(address) != simdjson::SUCCESS && !item.is_null()) {
      return absl::InvalidArgumentError("a target must be a string");
    }
    group.targets.push_back(TargetAt(address));
  }
  return absl::OkStatus();
}

absl::Status ReadJsonLabels(simdjson::dom::element json, TargetGroup& group) {
  simdjson::dom::object labels;
  if (json.get(labels) != simdjson::SUCCESS) {
    return absl::InvalidArgumentError("labels must be an object");
  }
  for (const auto [name, item] : labels) {
    std::string_view value;
    if (item.get(value) != simdjson::SUCCESS && !item.is_null()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the label ", Quoted(name), " must be a string"));
    }
    group.labels[std::string(name)] = value;
    if (group.labels.size() > kMaxGroupLabels) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<TargetGroup> ReadJsonGroup(simdjson::dom::element json, ListSize& size) {
  simdjson::dom::object fields;
  if (json.get(fields) != simdjson::SUCCESS) {
    return absl::InvalidArgumentError("expected an object with targets and labels");
  }
  TargetGroup group;
  for (const auto [key, value] : fields) {
    // Go ignores the case, and programs in Go often write "Targets".
    const bool is_targets = absl::EqualsIgnoreCase(ToAbsl(key), "targets");
    if (!is_targets && !absl::EqualsIgnoreCase(ToAbsl(key), "labels")) {
      return absl::InvalidArgumentError(absl::StrCat("unknown key ", Quoted(key)));
    }
    if (value.is_null()) continue;
    GAPLESS_RETURN_IF_ERROR(is_targets ? ReadJsonAddresses(value, size, group)
                                       : ReadJsonLabels(value, group));
  }
  GAPLESS_RETURN_IF_ERROR(size.AddLabels(group));
  return group;
}

}  // namespace

std::vector<TargetGroup> ReadTargetGroups(const YamlValue& list) {
  std::vector<TargetGroup> groups;
  ListSize size;
  for (const YamlValue& item : list.Items()) {
    if (!item.is_set()) item.Fail("a group of targets is empty");
    YamlKeys keys(item);
    TargetGroup group;
    const std::vector<std::string> addresses = keys["targets"].Texts();
    for (const YamlValue& label : keys["labels"].Entries()) {
      group.labels.emplace(label.key(), label.Text());
    }
    keys.RefuseOthers();
    absl::Status status = size.AddTargets(addresses.size());
    if (status.ok()) {
      for (const std::string& address : addresses) group.targets.push_back(TargetAt(address));
      status = size.AddLabels(group);
    }
    if (!status.ok()) item.Fail(MessageOf(status));
    if (!group.targets.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

absl::StatusOr<std::vector<TargetGroup>> ParseYamlTargets(std::string_view text,
                                                          const std::string& name) {
  YamlFile file(text, name);
  std::vector<TargetGroup> groups = ReadTargetGroups(file.root());
  GAPLESS_RETURN_IF_ERROR(file.status());
  return groups;
}

absl::StatusOr<std::vector<TargetGroup>> ParseJsonTargets(std::string_view text,
                                                          const std::string& name) {
  const auto fault = [&](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(name, ": ", parts...));
  };
  if (HasUtf16Mark(text)) return fault("it is in UTF-16, and JSON must be in UTF-8");
  const simdjson::padded_string padded(WithoutUtf8Mark(text));
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const simdjson::error_code code = parser.parse(padded).get(root); code != simdjson::SUCCESS) {
    return fault("not valid JSON: ", simdjson::error_message(code));
  }
  std::vector<TargetGroup> groups;
  if (root.is_null()) return groups;
  simdjson::dom::array items;
  if (root.get(items) != simdjson::SUCCESS) return fault("expected a list of groups");
  ListSize size;
  size_t number = 0;
  for (const simdjson::dom::element item : items) {
    ++number;
    absl::StatusOr<TargetGroup> group = ReadJsonGroup(item, size);
    if (!group.ok()) return fault("group ", number, ": ", group.status().message());
    if (!group->targets.empty()) groups.push_back(*std::move(group));
  }
  return groups;
}

}  // namespace gapless::child
