#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/yaml_reader.h"
#include "common/base/units.h"

// Lists of groups, as static_configs, files of targets and HTTP discovery have them.
namespace gapless::child {

inline constexpr std::string_view kAddressLabel = "__address__";

// For each list.
inline constexpr uint64_t kMaxTargetListBytes = 16 * kMiB;
inline constexpr size_t kMaxListedTargets = 100'000;
inline constexpr size_t kMaxGroupLabels = 1000;
// Each target gets a copy of its group's labels.
inline constexpr size_t kMaxListedLabels = 2'000'000;
inline constexpr uint64_t kMaxListedLabelBytes = 128 * kMiB;

std::vector<TargetGroup> ReadTargetGroups(const YamlValue& list);

// An error starts with `name`.
absl::StatusOr<std::vector<TargetGroup>> ParseYamlTargets(std::string_view text,
                                                          const std::string& name);
absl::StatusOr<std::vector<TargetGroup>> ParseJsonTargets(std::string_view text,
                                                          const std::string& name);

}  // namespace gapless::child
