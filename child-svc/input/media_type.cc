#include "child-svc/input/media_type.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

std::string Keyword(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

}  // namespace

MediaType MediaType::Parse(std::string_view text) {
  const auto [name, rest] = Halves(absl::StrSplit(ToAbsl(text), absl::MaxSplits(';', 1)));
  MediaType type{Keyword(name)};
  for (const absl::string_view parameter : absl::StrSplit(rest, ';', absl::SkipWhitespace())) {
    const auto [key, value] = Halves(absl::StrSplit(parameter, absl::MaxSplits('=', 1)));
    type.parameters.emplace(
        Keyword(key),
        absl::StripSuffix(absl::StripPrefix(absl::StripAsciiWhitespace(value), "\""), "\""));
  }
  return type;
}

}  // namespace gapless::child
