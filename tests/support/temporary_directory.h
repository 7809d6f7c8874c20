#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "common/base/files.h"
#include "common/base/status.h"

namespace gapless {

// A new directory, which goes with all that is in it.
class TemporaryDirectory {
 public:
  TemporaryDirectory() { GAPLESS_CHECK(::mkdtemp(path_.data()) != nullptr); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { RemoveTree(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "gapless-XXXXXX";
};

}  // namespace gapless
