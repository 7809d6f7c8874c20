#include "common/query/legacy_name.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/strings/str_cat.h"

namespace gapless {

std::string LegacyName(std::string_view name, NameKind kind) {
  if (IsPlainName(name, kind)) return std::string(name);
  std::string escaped = "U__";
  for (size_t at = 0; at < name.size();) {
    const auto lead = static_cast<uint8_t>(name[at]);
    const int ones = std::countl_one(lead);
    const std::string_view character = name.substr(at, std::max(ones, 1));
    if (lead == '_') {
      escaped += "__";
    } else if (IsPlainName(character, kind) || (at > 0 && absl::ascii_isdigit(lead))) {
      escaped += character;
    } else {
      uint32_t code_point = lead & (0x7f >> ones);
      for (const char next : character.substr(1)) code_point = code_point << 6 | (next & 0x3f);
      absl::StrAppend(&escaped, "_", absl::Hex(code_point), "_");
    }
    at += character.size();
  }
  return escaped;
}

}  // namespace gapless
