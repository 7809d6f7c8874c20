#include "common/ctl/settings.h"

#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gapless::ctl {
namespace {

flags::FlagType<absl::TimeZone> ZoneFlag() {
  return {"ZONE", [](std::string_view text) -> absl::StatusOr<absl::TimeZone> {
            if (text == "local") return absl::LocalTimeZone();
            if (text == "utc") return absl::UTCTimeZone();
            absl::TimeZone zone;
            if (!text.empty() && absl::LoadTimeZone(std::string(text), &zone)) return zone;
            return flags::Expected("local, UTC, or a name such as Europe/Berlin", text);
          }};
}

// The services' variables start with GAPLESS_, and in a pod they are all around.
flags::Settings ReadOwnVariables(std::span<const flags::Flag> known,
                                 const flags::FlagSet::Environment& environment) {
  const auto own = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{"GAPLESS_", "GAPLESSCTL_"}});
  };
  flags::Settings found = flags::ReadEnvironment(
      known, [&](const char* name) { return environment(own(name).c_str()); });
  for (auto& [name, setting] : found) setting.origin = own(setting.origin);
  return found;
}

// Empty if there is none.
std::string UsualConfigFile(const flags::FlagSet::Environment& environment) {
  std::vector<std::string> directories;
  if (const char* own = environment("XDG_CONFIG_HOME"); own != nullptr && *own != '\0') {
    directories.emplace_back(own);
  } else if (const char* home = environment("HOME"); home != nullptr) {
    directories.push_back(absl::StrCat(home, "/.config"));
  }
  directories.emplace_back("/etc");
  for (const std::string& directory : directories) {
    if (std::string path = directory + "/gapless/ctl.toml"; Exists(path)) return path;
  }
  return "";
}

// The program runs in any directory, so a path in the file starts from the file's own.
absl::StatusOr<flags::Settings> ReadOwnFile(std::span<const flags::Flag> known,
                                            const std::filesystem::path& path) {
  flags::Faults faults;
  flags::Settings found = flags::ReadConfigFile(known, path, faults);
  if (!faults.empty()) return absl::InvalidArgumentError(faults.front().message());
  for (const flags::Flag& flag : known) {
    if (flag.placeholder != "FILE" || !found.contains(flag.name)) continue;
    for (std::string& value : found[flag.name].values) value = path.parent_path() / value;
  }
  return found;
}

// A token that was set up for the centre must not be shown to a site that --server names. So a
// source that names another server adds only its time zone. Returns whether it held anything back.
bool MergeForSameServer(flags::Settings& given, flags::Settings source) {
  const auto server = [](const flags::Settings& settings) {
    return ServerFlag().parse(settings.at("server").values.front()).value_or(HostPort());
  };
  const bool is_other =
      given.contains("server") && source.contains("server") && server(given) != server(source);
  const size_t held_back = std::erase_if(
      source, [&](const auto& entry) { return is_other && entry.first != "time-zone"; });
  given.merge(source);
  return held_back > 1;
}

}  // namespace

flags::FlagSet CommonFlags(const std::string& default_server, Settings& settings) {
  flags::FlagSet flags("", "");
  AddConnectionFlags(flags, default_server, settings.connection);
  flags.Add("time-zone", "Of the dates that are typed and shown", "local", ZoneFlag(),
            &settings.zone);
  flags.Add("config", "A TOML file whose keys are the flags above", "", flags::TextFlag("FILE"),
            &settings.config_file);
  flags.AddSwitch("json", "Print JSON, as grpcurl does", &settings.is_json);
  flags.Add("timeout", "Give up after this long", "", flags::DurationFlag(), &settings.timeout);
  return flags;
}

absl::Status Apply(std::span<const flags::Flag> flags, const flags::Settings& given) {
  for (const flags::Flag& flag : flags) {
    const auto setting = given.find(flag.name);
    if (flag.is_given != nullptr) *flag.is_given = setting != given.end();
    if (setting == given.end()) {
      GAPLESS_CHECK(flag.default_text.empty() || flag.set(flag.default_text).ok());
      continue;
    }
    for (const std::string& value : setting->second.values) {
      if (const absl::Status set = flag.set(value); !set.ok()) {
        return absl::InvalidArgumentError(
            absl::StrCat(setting->second.origin, ": ", set.message()));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Settings> ReadSettings(flags::Settings given, const std::string& default_server,
                                      const flags::FlagSet::Environment& environment) {
  Settings settings;
  const flags::FlagSet common = CommonFlags(default_server, settings);
  const std::span all(common.flags());
  const size_t config = std::ranges::find(all, "config", &flags::Flag::name) - all.begin();
  if (MergeForSameServer(given, ReadOwnVariables(all.first(config + 1), environment))) {
    settings.passed_over = "the environment";
  }
  const std::string path =
      given.contains("config") ? given["config"].values.front() : UsualConfigFile(environment);
  if (!path.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(flags::Settings file, ReadOwnFile(all.first(config), path));
    if (MergeForSameServer(given, std::move(file))) settings.passed_over = Quoted(path);
  }
  GAPLESS_RETURN_IF_ERROR(Apply(all, given));
  return settings;
}

}  // namespace gapless::ctl
