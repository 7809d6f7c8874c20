#pragma once

#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"

namespace gapless {

enum class NameKind : bool { kLabel, kMetric };

// How many bytes at the start of `text` form a name that Prometheus's syntaxes take without quotes.
inline size_t PlainNameLength(std::string_view text, NameKind kind) {
  if (!text.empty() && absl::ascii_isdigit(text.front())) return 0;
  size_t length = 0;
  for (const char c : text) {
    if (!absl::ascii_isalnum(c) && c != '_' && (c != ':' || kind == NameKind::kLabel)) break;
    ++length;
  }
  return length;
}

inline bool IsPlainName(std::string_view name, NameKind kind) {
  return PlainNameLength(name, kind) == name.size();
}

}  // namespace gapless
