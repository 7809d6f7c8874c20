#include "common/query_api/escaped_name.h"

#include <charconv>
#include <cstdint>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/model/legacy_name.h"

namespace gapless::query_api {
namespace {

// Of what stands between two underscores.
std::optional<std::string> CharacterOf(std::string_view hex) {
  constexpr size_t kMaxDigits = 6;
  if (hex.empty()) return "_";
  uint32_t code = 0;
  std::string utf8;
  const bool is_valid = hex.size() <= kMaxDigits &&
                        std::from_chars(hex.begin(), hex.end(), code, 16).ptr == hex.end() &&
                        absl::CUnescape(absl::StrFormat("\\U%08x", code), &utf8);
  return is_valid ? std::optional(utf8) : std::nullopt;
}

}  // namespace

std::string UnescapedName(std::string_view name) {
  if (!name.starts_with(kLegacyPrefix)) return std::string(name);
  std::string plain;
  for (std::string_view rest = name.substr(kLegacyPrefix.size());;) {
    const size_t open = rest.find('_');
    plain += rest.substr(0, open);
    if (open == std::string_view::npos) return plain;
    const size_t close = rest.find('_', open + 1);
    if (close == std::string_view::npos) return std::string(name);
    const std::optional<std::string> character =
        CharacterOf(rest.substr(open + 1, close - open - 1));
    if (!character) return std::string(name);
    plain += *character;
    rest.remove_prefix(close + 1);
  }
}

}  // namespace gapless::query_api
