#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::access {

inline constexpr size_t kMaxWatchedFileBytes = size_t{16} << 20;

// Files that are loaded together, and again when their contents change, however they were replaced.
// Not thread-safe.
class WatchedFiles {
 public:
  struct File {
    std::string flag;  // Without the dashes.
    std::string path;
  };
  // Puts the files' texts in force, or as much of them as is sound. FailedPrecondition means that
  // the same texts may load later, so each Poll then tries again.
  using Load = std::function<absl::Status(const std::vector<std::string>&)>;

  WatchedFiles(std::vector<File> files, Load load)
      : files_(std::move(files)), load_(std::move(load)) {}

  void LoadNow();
  // Loads a change once two calls in a row have seen it, so that a file is not taken while it is
  // being written.
  void Poll();

  const std::string& flag() const { return files_.front().flag; }
  // Why the present contents are not in force, or only partly. The message names the flags.
  const absl::Status& fault() const { return fault_; }

 private:
  using Texts = absl::StatusOr<std::vector<std::string>>;

  Texts Read() const;
  void Apply(const Texts& texts);

  std::vector<File> files_;
  Load load_;
  Texts seen_;
  bool is_settled_ = false;  // `seen_` has been loaded, or has failed in a way that lasts.
  absl::Status fault_;
};

}  // namespace gapless::access
