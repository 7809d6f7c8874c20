#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "parent-svc/discovery/finding.h"

namespace gapless::discovery {

inline constexpr size_t kMaxChildrenFileBytes = size_t{4} << 20;

// Parses one `HOST:PORT [NAME]` a line, with `#` comments. The fault names the bad lines, and the
// addresses of the other lines are kept.
Finding ParseChildren(std::string_view text);

// Opens the path on each call, so it sees a file that was replaced by a rename or a symbolic link.
Finding ReadChildrenFile(const std::string& path);

// Reads a file again and again.
class ChildrenFile {
 public:
  explicit ChildrenFile(std::string path) : path_(std::move(path)) {}

  // A file that is rewritten in place is at first empty or cut short, which would drop children. So
  // after a change, Look returns nothing until two reads in a row agree.
  std::optional<Finding> Look();

 private:
  std::string path_;
  std::optional<Finding> previous_;
};

}  // namespace gapless::discovery
