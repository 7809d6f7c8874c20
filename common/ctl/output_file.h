#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"

namespace gapless::ctl {

// A file that gets its name only once it is whole and on the disk, so a stick may then be pulled.
class OutputFile {
 public:
  // The umask narrows `mode`.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::filesystem::path& path,
                                                            mode_t mode);
  OutputFile(std::filesystem::path path, std::filesystem::path scratch, FileDescriptor file);
  // Removes what was not committed.
  ~OutputFile();

  absl::Status Write(std::string_view bytes);
  // Replaces a file that has the name already.
  absl::Status Commit();

  uint64_t size() const { return size_; }

 private:
  const std::filesystem::path path_;
  const std::filesystem::path scratch_;
  const FileDescriptor file_;
  uint64_t size_ = 0;
};

}  // namespace gapless::ctl
