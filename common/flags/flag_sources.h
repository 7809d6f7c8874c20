#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/flags/flags.h"

// Where a FlagSet reads its settings: the command line, the environment and the config file.
namespace gapless::flags {

// A source adds each of its faults to these, and gives the settings that are sound.
using Faults = std::vector<absl::Status>;

// Adds `status` unless it is OK. Returns whether it is OK.
bool Note(absl::Status status, Faults& faults);

struct Setting {
  std::string origin;  // For errors: the name as the user wrote it, and where it was written.
  std::vector<std::string> values;
  // A [[name]] table of the config file. `read` turns its keys into settings for the given flags.
  struct Table {
    std::string origin;
    std::function<std::map<std::string, Setting>(std::span<const Flag>, Faults&)> read;
  };
  std::vector<Table> tables;
};

// By the name of the flag.
using Settings = std::map<std::string, Setting>;

Settings ReadCommandLine(std::span<const Flag> flags, std::vector<std::string> arguments,
                         Faults& faults);

// Other GAPLESS_* variables are no error: Kubernetes sets some for each Service.
Settings ReadEnvironment(std::span<const Flag> flags, const FlagSet::Environment& environment);

Settings ReadConfigFile(std::span<const Flag> flags, const std::string& path, Faults& faults);

std::string VariableOf(const Flag& flag);

// For the error about an unknown `name`: suggests a flag that is spelled almost alike, if there is
// one. `prefix` goes before the flag's name.
std::string SuggestFlag(std::span<const Flag> flags, std::string_view name,
                        std::string_view prefix);

}  // namespace gapless::flags
