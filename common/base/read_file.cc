#include "common/base/read_file.h"

#include <cerrno>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "common/base/units.h"

namespace gapless {

absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& name,
                                     uint64_t max_bytes) {
  std::string text;
  std::string piece(16 * kKiB, '\0');
  std::ifstream file(path, std::ios::binary);
  while (file && text.size() <= max_bytes) {
    file.read(piece.data(), std::ssize(piece));
    text.append(piece, 0, file.gcount());
  }
  if (text.size() > max_bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is larger than ", FormatSize(max_bytes)));
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", name));
  return text;
}

}  // namespace gapless
