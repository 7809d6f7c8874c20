#include "child-svc/netdata/handshake.h"

#include <charconv>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::child::netdata {
namespace {

constexpr uint32_t kNegotiation = 1U << 6;
constexpr uint32_t kChartLabels = 1U << 9;
constexpr uint32_t kReplay = 1U << 12;
constexpr uint32_t kStoredValues = 1U << 14;
constexpr uint32_t kExactDoubles = 1U << 15;
constexpr uint32_t kOurCapabilities =
    kNegotiation | kChartLabels | kReplay | kStoredValues | kExactDoubles;

// For an agent that does not say which it is.
constexpr Release kNewestRelease{2, 0};

// Netdata 1.37 encodes only some values, so a stray percent sign stands for itself.
std::string UrlDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = text[i] == '+' ? ' ' : text[i];
    if (byte == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16);
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// From a header such as "User-Agent: netdata/v1.37.1".
Release ReleaseIn(absl::string_view headers) {
  for (absl::string_view line : absl::StrSplit(headers, "\r\n")) {
    if (!absl::ConsumePrefix(&line, "User-Agent:")) continue;
    const std::vector<absl::string_view> parts =
        absl::StrSplit(absl::StripPrefix(line.substr(line.find('/') + 1), "v"), '.');
    Release release;
    if (parts.size() >= 2 && absl::SimpleAtoi(parts[0], &release.series) &&
        absl::SimpleAtoi(parts[1], &release.number)) {
      return release;
    }
  }
  return kNewestRelease;
}

}  // namespace

bool Agent::streams_stored_values() const { return (capabilities & kStoredValues) != 0; }

absl::StatusOr<Handshake> Handshake::Parse(std::string_view request) {
  auto [line, headers] = std::pair<absl::string_view, absl::string_view>(
      absl::StrSplit(ToAbsl(request), absl::MaxSplits("\r\n", 1)));
  if (!absl::ConsumePrefix(&line, "STREAM ")) {
    return absl::UnimplementedError("expected a STREAM request");
  }
  if (!absl::ConsumeSuffix(&line, " HTTP/1.1")) {
    return absl::InvalidArgumentError("expected HTTP/1.1 at the end of the first line");
  }
  // The first of a name wins, since an agent's tags come later and may have any text.
  std::map<absl::string_view, absl::string_view> given;
  for (const absl::string_view parameter : absl::StrSplit(line, '&')) {
    given.insert(std::pair<absl::string_view, absl::string_view>(
        absl::StrSplit(parameter, absl::MaxSplits('=', 1))));
  }
  const auto get = [&given](const char* name) { return UrlDecoded(ToStd(given[name])); };
  Handshake handshake{
      get("key"),
      {get("hostname"), absl::AsciiStrToLower(get("machine_guid")), ReleaseIn(headers)}};
  if (uint32_t offered = 0; absl::SimpleAtoi(get("ver"), &offered)) {
    handshake.agent.capabilities = offered & kOurCapabilities;
  }
  return handshake;
}

absl::Status Handshake::CheckAgent() const {
  const auto check = [](const char* what, const std::string& name) {
    absl::Status status = CheckNodeName(name);
    if (status.ok()) return status;
    return absl::InvalidArgumentError(absl::StrCat(what, ": ", status.message()));
  };
  GAPLESS_RETURN_IF_ERROR(check("hostname", agent.hostname));
  GAPLESS_RETURN_IF_ERROR(check("machine_guid", agent.machine_guid));
  if ((agent.capabilities & kNegotiation) == 0 || (agent.capabilities & kReplay) == 0) {
    return absl::FailedPreconditionError(
        "the agent cannot replay what it has stored: that takes Netdata 1.37 or later");
  }
  return absl::OkStatus();
}

std::string Handshake::Welcome() const {
  return absl::StrCat("Hit me baby, push them over with the version=", agent.capabilities);
}

}  // namespace gapless::child::netdata
