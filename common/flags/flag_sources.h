#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/flags/flags.h"

// The places that a FlagSet reads.
namespace gapless {

struct Setting {
  std::string origin;  // The name as the user wrote it, and where.
  std::vector<std::string> values;
  // Those of a list. Each reads its keys into the settings of the flags that it is given.
  struct Table {
    std::string origin;
    std::function<absl::StatusOr<std::map<std::string, Setting>>(std::span<const Flag>)> read;
  };
  std::vector<Table> tables;
};

// By the name of the flag.
using Settings = std::map<std::string, Setting>;

absl::StatusOr<Settings> ReadCommandLine(std::span<const Flag> flags,
                                         const std::vector<std::string>& arguments);

// Other GAPLESS_* variables are no error: Kubernetes sets some for each Service.
Settings ReadEnvironment(std::span<const Flag> flags, const FlagSet::Environment& environment);

absl::StatusOr<Settings> ReadConfigFile(std::span<const Flag> flags, const std::string& path);

std::string VariableOf(const Flag& flag);

// The end of the error for an unknown `name`: the nearest flag, after `prefix`, if one is near.
std::string SuggestFlag(std::span<const Flag> flags, std::string_view name,
                        std::string_view prefix);

}  // namespace gapless
