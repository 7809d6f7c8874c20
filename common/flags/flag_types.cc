#include "common/flags/flag_types.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::flags {
namespace {

template <typename T, typename Parse, typename Format>
FlagType<T> BoundedFlag(const char* placeholder, const char* form, Bounds<T> bounds, Parse parse,
                        Format format) {
  const std::string range =
      absl::StrCat(bounds.or_zero ? "0 or " : "",
                   bounds.max == Bounds<T>().max
                       ? absl::StrCat("at least ", format(bounds.min))
                       : absl::StrCat("between ", format(bounds.min), " and ", format(bounds.max)));
  return {placeholder, [=](std::string_view text) -> absl::StatusOr<T> {
            const std::optional<T> value = parse(text);
            if (!value) return Expected(form, text);
            if (bounds.or_zero && *value == T{}) return *value;
            if (*value < bounds.min || *value > bounds.max) return Expected(range, text);
            return *value;
          }};
}

FlagType<HostPort> AddressFlag(uint16_t lowest_port, const char* form) {
  return {"HOST:PORT", [=](std::string_view text) -> absl::StatusOr<HostPort> {
            std::optional<HostPort> address = HostPort::Parse(text);
            if (!address || address->port < lowest_port) return Expected(form, text);
            return *std::move(address);
          }};
}

}  // namespace

std::string QuotedSetting(std::string_view text) {
  const size_t scheme_end = text.find("://");
  if (text.find_first_of("@?") == std::string_view::npos) return Quoted(text);
  if (text.find_first_of("@?") < scheme_end) return "text that may hold a secret";
  return Quoted(absl::StrCat(ToAbsl(text.substr(0, scheme_end)), "://..."));
}

absl::Status Expected(std::string_view what, std::string_view text) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", ToAbsl(what), ", got ", QuotedSetting(text)));
}

FlagType<std::string> TextFlag(std::string placeholder) {
  return {std::move(placeholder), [](std::string_view text) -> absl::StatusOr<std::string> {
            if (text.empty()) return Expected("some text", text);
            return std::string(text);
          }};
}

FlagType<bool> OnOffFlag() {
  return {"on|off", [](std::string_view text) -> absl::StatusOr<bool> {
            if (text == "on" || text == "true" || text == "1") return true;
            if (text == "off" || text == "false" || text == "0") return false;
            return Expected("on|off", text);
          }};
}

FlagType<int64_t> IntegerFlag(Bounds<int64_t> bounds) {
  const auto parse = [](std::string_view text) {
    int64_t value = 0;
    return absl::SimpleAtoi(ToAbsl(text), &value) ? std::optional(value) : std::nullopt;
  };
  return BoundedFlag("N", "a whole number", bounds, parse,
                     [](int64_t value) { return absl::StrCat(value); });
}

FlagType<Millis> DurationFlag(Bounds<Millis> bounds) {
  return BoundedFlag("DURATION", "a duration such as 500ms, 90s, 1h30m or 14d", bounds,
                     ParseDuration, FormatDuration);
}

FlagType<uint64_t> SizeFlag(Bounds<uint64_t> bounds) {
  return BoundedFlag("SIZE", "a size such as 512MiB or 1GB", bounds, ParseSize, FormatSize);
}

FlagType<HostPort> ListenAddressFlag() {
  return AddressFlag(0, "HOST:PORT, such as 127.0.0.1:7410, 0.0.0.0:7410 or [::]:7410");
}

FlagType<HostPort> PeerAddressFlag() {
  return AddressFlag(1, "HOST:PORT with a port from 1 to 65535, such as db1:7410 or [::1]:7410");
}

}  // namespace gapless::flags
