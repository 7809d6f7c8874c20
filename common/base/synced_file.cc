#include "common/base/synced_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/base/file_descriptor.h"

namespace gapless {

absl::Status ReplaceSynced(const std::filesystem::path& file, const std::filesystem::path& scratch,
                           std::string_view contents) {
  const FileDescriptor directory(::open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  const FileDescriptor output(
      ::open(scratch.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (output.valid()) errno = ENOSPC;  // A short write sets no error of its own.
  if (output.valid() &&
      ::write(output.get(), contents.data(), contents.size()) == std::ssize(contents) &&
      ::fsync(output.get()) == 0 && ::rename(scratch.c_str(), file.c_str()) == 0 &&
      ::fsync(directory.get()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = absl::UnavailableError(std::generic_category().message(errno));
  ::unlink(scratch.c_str());
  return failure;
}

}  // namespace gapless
