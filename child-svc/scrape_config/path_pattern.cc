#include "child-svc/scrape_config/path_pattern.h"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace gapless::child {

absl::StatusOr<std::vector<std::string>> ListMatches(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&::globfree)> owner(&found, ::globfree);
  const auto is_fault = [](const char*, int code) -> int {
    return code != ENOENT && code != ENOTDIR;
  };
  const int code = ::glob(pattern.c_str(), GLOB_PERIOD | GLOB_NOSORT, is_fault, &found);
  if (code != 0 && code != GLOB_NOMATCH) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot list ", pattern));
  }
  std::vector<std::string> paths;
  for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name != "." && name != "..") paths.emplace_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace gapless::child
