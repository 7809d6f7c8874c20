#include "common/ctl/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::ctl {
namespace {

absl::Status CannotWrite(const std::filesystem::path& path) {
  const std::string why = std::generic_category().message(errno);
  return absl::DataLossError(absl::StrCat("cannot write ", Quoted(path.string()), ": ", why));
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::filesystem::path& path,
                                                               mode_t mode) {
  std::filesystem::path scratch = absl::StrCat(path.string(), ".", ::getpid(), ".part");
  FileDescriptor file(::open(scratch.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return CannotWrite(path);
  return std::make_unique<OutputFile>(path, std::move(scratch), std::move(file));
}

OutputFile::OutputFile(std::filesystem::path path, std::filesystem::path scratch,
                       FileDescriptor file)
    : path_(std::move(path)), scratch_(std::move(scratch)), file_(std::move(file)) {}

OutputFile::~OutputFile() { ::unlink(scratch_.c_str()); }

absl::Status OutputFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) return CannotWrite(path_);
    bytes.remove_prefix(written);
    size_ += written;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  const FileDescriptor directory(::open((path_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (::fsync(file_.get()) != 0 || std::rename(scratch_.c_str(), path_.c_str()) != 0) {
    return CannotWrite(path_);
  }
  // Some file systems cannot sync a directory.
  if (directory.valid() && ::fsync(directory.get()) != 0 && errno != EINVAL) {
    return CannotWrite(path_);
  }
  return absl::OkStatus();
}

}  // namespace gapless::ctl
