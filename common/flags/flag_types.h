#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "common/base/host_port.h"
#include "common/base/time.h"

namespace gapless::flags {

// How the text of a flag becomes a value.
template <typename T>
struct FlagType {
  std::string placeholder;  // Stands for the value in --help.
  // An error says what was expected. The flag's name and origin are added to it.
  std::function<absl::StatusOr<T>(std::string_view)> parse;
};

template <typename T>
struct Bounds {
  T min{};
  T max{std::numeric_limits<int64_t>::max()};
  bool or_zero = false;  // Also takes 0 where it is below `min`, to mean no limit.
};

// As Quoted(), but of a URL that may hold a secret only the scheme is shown, if it has one.
std::string QuotedSetting(std::string_view text);

// The error for a flag's `text` that is not `what`.
absl::Status Expected(std::string_view what, std::string_view text);

// Any text that is not empty.
FlagType<std::string> TextFlag(std::string placeholder);
// Also takes true and false, 1 and 0.
FlagType<bool> OnOffFlag();
FlagType<int64_t> IntegerFlag(Bounds<int64_t> bounds = {});
FlagType<Millis> DurationFlag(Bounds<Millis> bounds = {});
FlagType<uint64_t> SizeFlag(Bounds<uint64_t> bounds = {});
// Port 0 stands for any free port.
FlagType<HostPort> ListenAddressFlag();
FlagType<HostPort> PeerAddressFlag();

template <typename T>
FlagType<T> ChoiceFlag(const std::vector<std::pair<std::string, T>>& choices) {
  const std::string names = absl::StrJoin(
      choices, "|", [](std::string* out, const auto& choice) { *out += choice.first; });
  return {names, [names, choices](std::string_view text) -> absl::StatusOr<T> {
            for (const auto& [name, value] : choices) {
              if (name == text) return value;
            }
            return Expected(names, text);
          }};
}

}  // namespace gapless::flags
