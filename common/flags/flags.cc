#include "common/flags/flags.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "common/base/version.h"
#include "common/flags/flag_sources.h"

namespace gapless::flags {
namespace {

constexpr int kUsageExitCode = 2;

Flag ConfigFlag() {
  return {.name = "config",
          .help = "A TOML file whose keys are the names of these flags.",
          .placeholder = "FILE"};
}

absl::Status At(const std::string& origin, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::InvalidArgumentError(absl::StrCat(origin, ": ", status.message()));
}

FlagSet KeysOfNewTable(const Flag& flag) {
  FlagSet keys(flag.name, flag.help);
  flag.add_table(keys);
  return keys;
}

std::string Describe(const Flag& flag) {
  std::string text = absl::StrCat("  --", flag.name);
  if (flag.kind != Flag::Kind::kSwitch) absl::StrAppend(&text, " ", flag.placeholder);
  absl::StrAppend(&text, "  [", flag.kind == Flag::Kind::kList ? "repeatable; " : "");
  if (!flag.default_text.empty()) absl::StrAppend(&text, "default: ", flag.default_text, "; ");
  absl::StrAppend(&text, VariableOf(flag), "]\n      ", flag.help, "\n");
  if (!flag.add_table) return text;
  absl::StrAppend(&text, "      Each [[", flag.name,
                  "]] table of the config file adds one more:\n");
  const FlagSet keys = KeysOfNewTable(flag);
  for (const Flag& key : keys.flags()) {
    absl::StrAppend(&text, "        ", key.name, " = ", key.placeholder, ": ", key.help, "\n");
  }
  return text;
}

}  // namespace

FlagSet::FlagSet(std::string program, std::string summary)
    : program_(std::move(program)), summary_(std::move(summary)) {}

void FlagSet::AddSwitch(std::string name, std::string help, bool* destination) {
  Add(std::move(name), std::move(help), "off", OnOffFlag(), destination);
  flags_.back().kind = Flag::Kind::kSwitch;
}

absl::StatusOr<std::optional<std::string>> FlagSet::Parse(const std::vector<std::string>& arguments,
                                                          const Environment& environment) const {
  const auto has = [&](const char* word) { return std::ranges::count(arguments, word) > 0; };
  if (has("--help") || has("-h")) return Help();
  if (has("--version")) return absl::StrCat(program_, " ", ToAbsl(Version()), "\n");

  std::vector<Flag> with_config = flags_;
  with_config.push_back(ConfigFlag());
  // merge() keeps the settings that are there already.
  GAPLESS_ASSIGN_OR_RETURN(Settings settings, ReadCommandLine(with_config, arguments));
  settings.merge(ReadEnvironment(with_config, environment));
  if (const auto config = settings.find(ConfigFlag().name); config != settings.end()) {
    GAPLESS_ASSIGN_OR_RETURN(Settings file, ReadConfigFile(flags_, config->second.values.front()));
    settings.merge(file);
    for (auto& [name, overridden] : file) settings[name].tables = std::move(overridden.tables);
  }
  GAPLESS_RETURN_IF_ERROR(Fill(std::move(settings)));
  for (const auto& check : checks_) GAPLESS_RETURN_IF_ERROR(check());
  return std::nullopt;
}

absl::Status FlagSet::Fill(Settings settings) const {
  for (const Flag& flag : flags_) {
    if (flag.is_given != nullptr) *flag.is_given = settings.contains(flag.name);
    if (!flag.default_text.empty()) {
      settings.try_emplace(
          flag.name, Setting{absl::StrCat("the default of --", flag.name), {flag.default_text}});
    }
    const Setting& setting = settings[flag.name];
    for (const std::string& value : setting.values) {
      GAPLESS_RETURN_IF_ERROR(At(setting.origin, flag.set(value)));
    }
    for (const Setting::Table& table : setting.tables) {
      const FlagSet keys = KeysOfNewTable(flag);
      GAPLESS_ASSIGN_OR_RETURN(Settings values, table.read(keys.flags_));
      GAPLESS_RETURN_IF_ERROR(keys.Fill(std::move(values)));
      for (const auto& check : keys.checks_) GAPLESS_RETURN_IF_ERROR(At(table.origin, check()));
    }
  }
  return absl::OkStatus();
}

std::optional<int> FlagSet::ParseMain(int argc, const char* const* argv) const {
  const auto text = Parse({argv + std::min(argc, 1), argv + argc}, std::getenv);
  if (!text.ok()) {
    std::cerr << absl::StrCat(program_, ": ", text.status().message(), "\n");
    return kUsageExitCode;
  }
  if (!text->has_value()) return std::nullopt;
  std::cout << **text;
  return EXIT_SUCCESS;
}

std::string FlagSet::Help() const {
  std::string text = absl::StrCat("Usage: ", program_, " [FLAGS]\n\n", summary_, "\n\n");
  for (const Flag& flag : flags_) text += Describe(flag);
  return absl::StrCat(
      text, Describe(ConfigFlag()),
      "  --help, --version\n\n"
      "The command line overrides the environment, which overrides the config file.\n"
      "In a variable, commas separate the values of a repeatable flag.\n"
      "Durations read like 90s, 1h30m or 14d, and sizes like 512MiB or 1GB.\n");
}

}  // namespace gapless::flags
