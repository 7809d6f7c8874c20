#include "common/model/legacy_name.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace gapless {

std::string LegacyName(std::string_view name, NameKind kind) {
  if (IsPlainName(name, kind)) return std::string(name);
  std::string escaped(kLegacyPrefix);
  for (std::string_view rest = name; const auto character = FirstCharacter(rest);) {
    const std::string_view bytes = character->bytes;
    const bool is_first = rest.size() == name.size();
    if (bytes == "_") {
      escaped += "__";
    } else if (IsPlainName(bytes, kind) || (!is_first && absl::ascii_isdigit(bytes.front()))) {
      escaped += bytes;
    } else {
      absl::StrAppend(&escaped, "_", absl::Hex(character->code_point), "_");
    }
    rest.remove_prefix(bytes.size());
  }
  return escaped;
}

}  // namespace gapless
