#include "common/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include "common/base/file_descriptor.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/synced_file.h"
#include "common/base/text.h"

namespace gapless {
namespace {

namespace fs = std::filesystem;

absl::Status Check(const std::error_code& error, const fs::path& path) {
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(Quoted(path.string()) + ": " + error.message());
}

}  // namespace

std::vector<fs::path> ListFiles(const fs::path& directory, std::string_view part) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator it(directory, error), end; !error && it != end; it.increment(error)) {
    if (it->path().filename().native().find(part) != std::string::npos) files.push_back(*it);
  }
  std::ranges::sort(files);
  return files;
}

uint64_t FileBytes(const fs::path& file) {
  std::error_code error;
  const uintmax_t bytes = fs::file_size(file, error);
  return error ? 0 : bytes;
}

uint64_t TreeBytes(const fs::path& directory) {
  uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator
           it(directory, fs::directory_options::skip_permission_denied, error),
       end;
       !error && it != end; it.increment(error)) {
    total += FileBytes(*it);
  }
  return total;
}

bool Exists(const fs::path& path) {
  std::error_code error;
  // A path that cannot be examined, as for lack of permission, must not be taken for missing.
  return fs::exists(path, error) || error;
}

Time ModifiedAt(const fs::path& path) {
  struct stat facts{};
  return ::stat(path.c_str(), &facts) == 0 ? Time(std::chrono::seconds(facts.st_mtime + 1))
                                           : Time();
}

std::string ReadSmallFile(const fs::path& file) {
  constexpr uint64_t kMaxBytes = uint64_t{16} << 20;
  return ReadFile(file, file, kMaxBytes).value_or("");
}

absl::Status ReplaceSmallFile(const fs::path& file, std::string_view bytes) {
  const absl::Status status = ReplaceSynced(file, file.string() + ".tmp", bytes);
  return status.ok() ? status
                     : absl::UnavailableError(Quoted(file.string()) + ": " + MessageOf(status));
}

void RemoveTree(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

absl::Status Sync(const fs::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && ::fsync(file.get()) == 0) return absl::OkStatus();
  return Check({errno, std::generic_category()}, path);
}

absl::Status RenameSynced(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error ? Check(error, from) : Sync(to.parent_path());
}

absl::Status MoveFiles(const fs::path& from, const fs::path& to) {
  if (RenameSynced(from, to).ok()) return absl::OkStatus();
  const fs::path partial = to.string() + ".tmp";
  std::error_code error;
  fs::copy(from, partial, error);
  absl::Status status = Check(error, partial);
  for (const fs::path& file : ListFiles(partial, "")) status.Update(Sync(file));
  status.Update(Sync(partial));
  if (status.ok()) return RenameSynced(partial, to);
  RemoveTree(partial);
  return status;
}

absl::Status HardLink(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  fs::create_hard_link(from, to, error);
  if (error) fs::copy_file(from, to, error);
  return Check(error, to);
}

}  // namespace gapless
