#include "common/flags/flags.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "common/base/version.h"
#include "common/flags/flag_sources.h"

namespace gapless::flags {
namespace {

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

ParsedFlags FlagSet::Read(const std::vector<std::string>& arguments,
                          const Environment& environment) const {
  const auto has = [&](const char* word) { return std::ranges::count(arguments, word) > 0; };
  if (has("--help") || has("-h")) return {.text = Help()};
  if (has("--version")) return {.text = absl::StrCat(program_, " ", ToAbsl(Version()), "\n")};

  std::vector<Flag> with_config = flags_;
  with_config.push_back(ConfigFlag());
  ParsedFlags parsed;
  // merge() keeps the settings that are there already.
  Settings settings = ReadCommandLine(with_config, arguments, parsed.faults);
  settings.merge(ReadEnvironment(with_config, environment));
  if (const auto config = settings.find(ConfigFlag().name); config != settings.end()) {
    parsed.config_file = config->second.values.front();
    Settings file = ReadConfigFile(flags_, parsed.config_file, parsed.faults);
    settings.merge(file);
    for (auto& [name, overridden] : file) settings[name].tables = std::move(overridden.tables);
  }
  Fill(std::move(settings), parsed);
  for (const auto& check : checks_) Note(check(), parsed.faults);
  return parsed;
}

absl::StatusOr<std::optional<std::string>> FlagSet::Parse(const std::vector<std::string>& arguments,
                                                          const Environment& environment) const {
  ParsedFlags parsed = Read(arguments, environment);
  if (!parsed.faults.empty()) return parsed.faults.front();
  return std::move(parsed.text);
}

void FlagSet::Fill(Settings settings, ParsedFlags& parsed) const {
  for (const Flag& flag : flags_) {
    if (flag.is_given != nullptr) *flag.is_given = settings.contains(flag.name);
    const Setting& setting = settings[flag.name];
    std::vector<std::string>& written = parsed.written[flag.name] = setting.values;
    bool is_set = false;
    for (const std::string& value : setting.values) {
      is_set = Note(At(setting.origin, flag.set(value)), parsed.faults);
    }
    if (!is_set && !flag.default_text.empty()) {
      Note(At("the default of --" + flag.name, flag.set(flag.default_text)), parsed.faults);
      // Writing the default out changes nothing, unless the program asks whether it was given.
      if (flag.is_given == nullptr) written = {flag.default_text};
    }
    FillTables(flag, setting, parsed);
  }
}

void FlagSet::FillTables(const Flag& flag, const Setting& setting, ParsedFlags& parsed) {
  for (const Setting::Table& table : setting.tables) {
    const FlagSet keys = KeysOfNewTable(flag);
    ParsedFlags own;
    keys.Fill(table.read(keys.flags_, own.faults), own);
    // A key whose value is wrong would be reported again, as missing.
    if (own.faults.empty()) {
      for (const auto& check : keys.checks_) Note(At(table.origin, check()), own.faults);
    }
    parsed.faults.insert(parsed.faults.end(), own.faults.begin(), own.faults.end());
    std::vector<std::string>& written = parsed.written[flag.name];
    for (const auto& [key, values] : own.written) {
      written.push_back(key);
      written.insert(written.end(), values.begin(), values.end());
    }
  }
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
