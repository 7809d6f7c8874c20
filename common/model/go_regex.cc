#include "common/model/go_regex.h"

#include <algorithm>
#include <cstddef>

namespace gapless {
namespace {

// The length of the element at the start of `regex` within which a parenthesis is plain text.
size_t OpaqueLength(std::string_view regex) {
  if (regex.starts_with("\\Q")) return std::min(regex.find("\\E"), regex.size());
  if (regex.starts_with('\\')) return 2;
  if (!regex.starts_with('[')) return 1;
  const size_t first = regex.starts_with("[^") ? 2 : 1;
  size_t at = first;
  while (at < regex.size() && (regex[at] != ']' || at == first)) {
    const size_t named_end =
        regex.substr(at).starts_with("[:") ? regex.find(":]", at) : std::string_view::npos;
    at = named_end != std::string_view::npos ? named_end + 2 : at + (regex[at] == '\\' ? 2 : 1);
  }
  return at;
}

}  // namespace

std::string WithPythonGroups(std::string_view regex) {
  std::string result;
  while (!regex.empty()) {
    const bool is_group = regex.starts_with("(?<");
    const std::string_view piece = regex.substr(0, is_group ? 3 : OpaqueLength(regex));
    result += is_group ? "(?P<" : piece;
    regex.remove_prefix(piece.size());
  }
  return result;
}

}  // namespace gapless
