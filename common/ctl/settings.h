#pragma once

#include <string>

#include "absl/time/time.h"
#include "common/base/time.h"
#include "common/ctl/connection/options.h"
#include "common/flags/flag_sources.h"

namespace gapless::ctl {

// What every command takes.
struct Settings {
  ConnectionOptions connection;
  absl::TimeZone zone;
  bool is_json = false;
  Millis timeout{0};  // Of the whole command. 0 is none.
  std::string config_file;
  // The environment or the config file, if it is for another server and so gave no credentials.
  std::string passed_over;
};

flags::FlagSet CommonFlags(const std::string& default_server, Settings& settings);

// Fills the destinations of `flags` from `given`, or else with their defaults.
absl::Status Apply(std::span<const flags::Flag> flags, const flags::Settings& given);

// Takes each setting from the first that has it: `given`, which is the command line, a GAPLESSCTL_*
// variable, or the config file. Only the connection and the time zone come from the last two.
absl::StatusOr<Settings> ReadSettings(flags::Settings given, const std::string& default_server,
                                      const flags::FlagSet::Environment& environment);

}  // namespace gapless::ctl
