#include <toml++/toml.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_replace.h"
#include "common/base/read_file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/flags/flag_sources.h"

namespace gapless::flags {
namespace {

constexpr uint64_t kMaxConfigBytes = 16 * kMiB;

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::string name = absl::StrCat("the config file ", Quoted(path));
  GAPLESS_ASSIGN_OR_RETURN(std::string text, ReadFile(path, name, kMaxConfigBytes));
  if (!IsValidUtf8(text) || text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(name, " is not UTF-8; save it as UTF-8"));
  }
  return text;
}

std::string Place(const std::string& path, const toml::source_region& region) {
  return absl::StrCat(Quoted(path), ", line ", region.begin.line);
}

absl::StatusOr<toml::table> ParseToml(const std::string& path) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("bad TOML in ", Place(path, error.source()), ": ",
                     absl::StrReplaceAll(ToAbsl(error.description()), {{"\n", " "}, {"\r", " "}}),
                     R"(; a setting reads like retention = "14d")"));
  }
}

std::optional<std::string> TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return absl::StrCat(number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  return std::nullopt;
}

absl::Status AddValue(const Flag& flag, const toml::node& node, Setting& setting) {
  std::optional<std::string> text = TextOf(node);
  if (!text) {
    return absl::InvalidArgumentError(absl::StrCat(
        setting.origin, ": expected ", flag.kind == Flag::Kind::kList ? "a list of " : "one ",
        flag.placeholder, ", in quotes"));
  }
  setting.values.push_back(*std::move(text));
  return absl::OkStatus();
}

absl::Status AddEntries(const Flag& flag, const toml::node& node, Setting& setting) {
  absl::Status wrong = absl::InvalidArgumentError(
      absl::StrCat(setting.origin, ": expected a table such as ", flag.placeholder));
  if (!node.is_table()) return wrong;
  for (const auto& [key, value] : *node.as_table()) {
    const std::optional<std::string> text = TextOf(value);
    if (!text) return wrong;
    setting.values.push_back(absl::StrCat(ToAbsl(key.str()), "=", *text));
  }
  return absl::OkStatus();
}

struct File {
  std::string path;
  toml::table root;
};

Settings ReadTable(std::span<const Flag> flags, const std::shared_ptr<const File>& file,
                   const toml::table& table, Faults& faults);

absl::Status AddItem(const Flag& flag, const std::shared_ptr<const File>& file,
                     const toml::node& node, Setting& setting) {
  if (!flag.add_table || !node.is_table()) return AddValue(flag, node, setting);
  setting.tables.push_back(
      {absl::StrCat("[[", flag.name, "]] in ", Place(file->path, node.source())),
       [file, table = node.as_table()](std::span<const Flag> keys, Faults& faults) {
         return ReadTable(keys, file, *table, faults);
       }});
  return absl::OkStatus();
}

Settings ReadTable(std::span<const Flag> flags, const std::shared_ptr<const File>& file,
                   const toml::table& table, Faults& faults) {
  const auto dashed = [](std::string_view name) {
    return absl::StrReplaceAll(ToAbsl(name), {{"_", "-"}});
  };
  Settings settings;
  for (const auto& [key, node] : table) {
    const std::string name = dashed(key.str());
    const std::string origin =
        absl::StrCat(Quoted(key.str()), " in ", Place(file->path, key.source()));
    const auto flag =
        std::ranges::find(flags, name, [&](const Flag& known) { return dashed(known.name); });
    if (flag == flags.end()) {
      const bool is_root = &table == &file->root;
      faults.push_back(absl::InvalidArgumentError(absl::StrCat(
          "unknown key ", origin,
          is_root && node.is_table() ? "; the file has no sections" : SuggestFlag(flags, name, ""),
          is_root ? "" : " (it is in a table: the program's own keys go above the first one)")));
      continue;
    }
    const auto [entry, added] = settings.try_emplace(flag->name, Setting{.origin = origin});
    Setting& setting = entry->second;
    if (!added) {
      faults.push_back(absl::InvalidArgumentError(origin + " repeats " + setting.origin));
    } else if (flag->kind == Flag::Kind::kMap) {
      Note(AddEntries(*flag, node, setting), faults);
    } else if (flag->kind == Flag::Kind::kList && node.is_array()) {
      for (const toml::node& item : *node.as_array()) {
        Note(AddItem(*flag, file, item, setting), faults);
      }
    } else {
      Note(AddItem(*flag, file, node, setting), faults);
    }
  }
  return settings;
}

}  // namespace

Settings ReadConfigFile(std::span<const Flag> flags, const std::string& path, Faults& faults) {
  absl::StatusOr<toml::table> root = ParseToml(path);
  if (!Note(root.status(), faults)) return {};
  const auto file = std::make_shared<const File>(File{path, *std::move(root)});
  return ReadTable(flags, file, file->root, faults);
}

}  // namespace gapless::flags
