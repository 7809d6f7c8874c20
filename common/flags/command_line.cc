#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/flags/flag_sources.h"

namespace gapless::flags {
namespace {

absl::Status UnknownArgument(std::span<const Flag> flags, std::string_view argument) {
  if (!argument.starts_with('-')) {
    return absl::InvalidArgumentError(absl::StrCat("unexpected argument ", QuotedSetting(argument),
                                                   "; each value needs its own --flag before it"));
  }
  const std::string_view written = argument.substr(0, argument.find('='));
  const size_t dashes = std::min(written.find_first_not_of('-'), written.size());
  return absl::InvalidArgumentError(absl::StrCat("unknown flag ", QuotedSetting(written),
                                                 SuggestFlag(flags, written.substr(dashes), "--")));
}

// If a flag's value is missing, CLI11 would take the next flag for that value.
void RemoveFlagsWithoutValue(std::span<const Flag> flags, std::vector<std::string>& arguments,
                             Faults& faults) {
  for (const Flag& flag : flags) {
    const std::string written = absl::StrCat("--", flag.name);
    for (auto word = arguments.begin(); word != arguments.end();) {
      const bool value_follows = word + 1 != arguments.end() && !word[1].starts_with("--");
      if (*word == absl::StrCat(written, "=") ||
          (*word == written && flag.kind != Flag::Kind::kSwitch && !value_follows)) {
        faults.push_back(absl::InvalidArgumentError(absl::StrCat(
            written, " on the command line: expected ", flag.placeholder, ", got nothing")));
        word = arguments.erase(word);
      } else {
        ++word;
      }
    }
  }
}

}  // namespace

Settings ReadCommandLine(std::span<const Flag> flags, std::vector<std::string> arguments,
                         Faults& faults) {
  RemoveFlagsWithoutValue(flags, arguments, faults);
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Flag& flag : flags) {
    const std::string name = absl::StrCat("--", flag.name);
    (flag.kind == Flag::Kind::kSwitch ? app.add_flag(name) : app.add_option(name))->take_all();
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    faults.push_back(absl::InvalidArgumentError("bad command line: " + Quoted(error.what())));
    return {};
  }
  // A later word without a dash is likely the value of an unknown flag, and perhaps a secret.
  bool is_first = true;
  for (const std::string& extra : app.remaining()) {
    if (std::exchange(is_first, false) || extra.starts_with("--")) {
      faults.push_back(UnknownArgument(flags, extra));
    }
  }
  Settings settings;
  for (const Flag& flag : flags) {
    const std::string name = absl::StrCat("--", flag.name);
    std::vector<std::string> values = app.get_option(name)->results();
    if (values.empty()) continue;
    // The last one wins, so that a wrapper's flags can be overridden.
    if (flag.kind != Flag::Kind::kList) values.erase(values.begin(), values.end() - 1);
    settings[flag.name] = {absl::StrCat(name, " on the command line"), std::move(values)};
  }
  return settings;
}

}  // namespace gapless::flags
