#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/text.h"

namespace gapless::child {

// The name of a metric or a media type, for the error of a scrape. Such errors are shown without
// their quotations, so only a name that could be any other text is quoted.
inline std::string ShownName(std::string_view name) {
  constexpr size_t kMaxBytes = 128;
  const bool is_plain = name.size() <= kMaxBytes && std::ranges::all_of(name, [](char c) {
                          return absl::ascii_isalnum(c) || absl::StrContains("_:./+-", c);
                        });
  return is_plain && !name.empty() ? std::string(name) : Quoted(name);
}

}  // namespace gapless::child
