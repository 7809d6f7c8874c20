#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/status.h"
#include "common/flags/flag_types.h"

namespace gapless::flags {

inline constexpr int kUsageExitCode = 2;

class FlagSet;
struct Setting;

struct Flag {
  // A map is a TOML table. Each of its entries is one value, written KEY=VALUE.
  enum class Kind : uint8_t { kSingle, kSwitch, kList, kMap };

  std::string name;  // Without the leading dashes.
  std::string help;
  std::string default_text;  // When empty, `set` is called only for values that users give.
  std::string placeholder;
  Kind kind = Kind::kSingle;
  std::function<absl::Status(std::string_view)> set;  // Called once for each value.
  // For a list that takes [[name]] tables: makes a new item, and adds its keys to the set.
  std::function<void(FlagSet&)> add_table;
  // If not null, parsing stores here whether the user gave a value, or the default applies.
  bool* is_given = nullptr;
};

// What one reading of a program's settings found.
struct ParsedFlags {
  std::optional<std::string> text;   // What --help or --version asks for. Nothing else is then set.
  std::vector<absl::Status> faults;  // Each is one line.
  std::string config_file;
  // What was written for each flag, to tell which differ in another reading. It may hold secrets.
  std::map<std::string, std::vector<std::string>> written;
};

// A program's settings. Each comes from the first of these that has it: the command line, a
// GAPLESS_* variable, the TOML file of --config, its default. Destinations must outlive the set.
class FlagSet {
 public:
  // Gives a variable's value, or null.
  using Environment = std::function<const char*(const char* name)>;

  FlagSet(std::string program, std::string summary);

  const std::vector<Flag>& flags() const { return flags_; }

  void Add(Flag flag) { flags_.push_back(std::move(flag)); }
  // Applies to the flag that was added last.
  void TellIfGiven(bool* is_given) { flags_.back().is_given = is_given; }

  template <typename T, typename Destination>
  void Add(std::string name, std::string help, std::string default_text, const FlagType<T>& type,
           Destination* destination) {
    Add({std::move(name), std::move(help), std::move(default_text), type.placeholder,
         Flag::Kind::kSingle, Setter(type, [=](T value) {
           *destination = static_cast<Destination>(std::move(value));
         })});
  }

  // A flag that may be repeated.
  template <typename T>
  void AddList(std::string name, std::string help, const FlagType<T>& type,
               std::vector<T>* destination) {
    Add({std::move(name), std::move(help), "", type.placeholder, Flag::Kind::kList,
         Setter(type, [=](T value) { destination->push_back(std::move(value)); })});
  }

  // A flag that may be repeated, and whose items may also be [[name]] tables in the config file.
  // Tables come after the flag's values, wherever those are from. `add_keys` adds a table's keys
  // to a set of its own, with the item's fields as their destinations.
  template <typename T>
  void AddTables(std::string name, std::string help, const FlagType<T>& type,
                 void (*add_keys)(FlagSet&, T&), std::vector<T>* destination) {
    AddList(std::move(name), std::move(help), type, destination);
    flags_.back().add_table = [=](FlagSet& keys) { add_keys(keys, destination->emplace_back()); };
  }

  // Adds a check of several settings together, which runs once every destination is filled.
  void AddCheck(std::function<absl::Status()> check) { checks_.push_back(std::move(check)); }

  // A flag that needs no value on the command line, and is off by default.
  void AddSwitch(std::string name, std::string help, bool* destination);

  // Fills the destinations. It goes on past a fault, and a flag whose value is wrong gets its
  // default. `arguments` lacks the program's name.
  ParsedFlags Read(const std::vector<std::string>& arguments, const Environment& environment) const;

  // Of what Read finds, the first fault, or else the text.
  absl::StatusOr<std::optional<std::string>> Parse(const std::vector<std::string>& arguments,
                                                   const Environment& environment) const;

  // Parse() for main(): prints the text or the error, and then gives the code to exit with.
  std::optional<int> ParseMain(int argc, const char* const* argv) const;

 private:
  template <typename T, typename Store>
  static auto Setter(const FlagType<T>& type, Store store) {
    return [parse = type.parse, store](std::string_view text) {
      GAPLESS_ASSIGN_OR_RETURN(T value, parse(text));
      store(std::move(value));
      return absl::OkStatus();
    };
  }

  void Fill(std::map<std::string, Setting> settings, ParsedFlags& parsed) const;
  static void FillTables(const Flag& flag, const Setting& setting, ParsedFlags& parsed);
  std::string Help() const;

  std::string program_;
  std::string summary_;
  std::vector<Flag> flags_;
  std::vector<std::function<absl::Status()>> checks_;
};

}  // namespace gapless::flags
