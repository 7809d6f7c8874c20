#include "common/rocks/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/base/synced_file.h"
#include "common/base/text.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormatFile = "FORMAT";
constexpr const char* kScratchFile = "scratch.tmp";
constexpr const char* kFormatPrefix = "gapless store format ";

absl::Status Refuse(const fs::path& path, std::string_view problem) {
  return absl::FailedPreconditionError(
      absl::StrCat("data directory ", Quoted(path.string()), " ", ToAbsl(problem)));
}

std::string LastError() { return std::generic_category().message(errno); }

}  // namespace

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Lock(const fs::path& path, int mode) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return Refuse(path, "cannot be opened: " + LastError());
  std::unique_ptr<DataDirectory> directory(new DataDirectory(path, descriptor));
  if (::flock(descriptor, mode | LOCK_NB) != 0) {
    return Refuse(path, errno == EWOULDBLOCK ? "is locked by another process"
                                             : "cannot be locked: " + LastError());
  }
  return directory;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::OpenReadOnly(const fs::path& path) {
  GAPLESS_ASSIGN_OR_RETURN(auto directory, Lock(path, LOCK_SH));
  std::error_code error;
  if (!fs::exists(path / kFormatFile, error)) return Refuse(path, "holds no Gapless store to read");
  GAPLESS_RETURN_IF_ERROR(directory->CheckFormat().status());
  return directory;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return Refuse(path, "cannot be created: " + error.message());
  GAPLESS_ASSIGN_OR_RETURN(auto directory, Lock(path, LOCK_EX));
  if (::access(path.c_str(), W_OK) != 0) return Refuse(path, "is not writable: " + LastError());
  GAPLESS_RETURN_IF_ERROR(directory->CheckFormat().status());
  if (::access(directory->tables_path().c_str(), R_OK | W_OK) != 0 && errno != ENOENT) {
    return Refuse(path, "has tables that are not writable: " + LastError());
  }
  return directory;
}

DataDirectory::~DataDirectory() { ::close(lock_); }

absl::Status DataDirectory::WriteFormat() const {
  return ReplaceSynced(path_ / kFormatFile, path_ / kScratchFile,
                       absl::StrCat(kFormatPrefix, kStoreFormatVersion, "\n"));
}

absl::Status DataDirectory::MarkAsCurrent() const {
  GAPLESS_ASSIGN_OR_RETURN(const int version, CheckFormat());
  return version == kStoreFormatVersion ? absl::OkStatus() : WriteFormat();
}

absl::StatusOr<int> DataDirectory::CheckFormat() const {
  std::error_code error;
  if (!fs::exists(path_ / kFormatFile, error)) {
    for (fs::directory_iterator it(path_, error), end; !error && it != end; it.increment(error)) {
      const std::string name = it->path().filename();
      // A fresh volume has lost+found, and a first start that crashed leaves the scratch file.
      if (name == "lost+found" || name == kScratchFile) continue;
      return Refuse(path_, "is not empty and holds no Gapless store: it has " + Quoted(name));
    }
    if (error) return Refuse(path_, "cannot be listed: " + error.message());
    const absl::Status written = WriteFormat();
    if (!written.ok()) return Refuse(path_, "is not writable: " + MessageOf(written));
  }

  std::ifstream file(path_ / kFormatFile);
  if (!file) return Refuse(path_, "has a FORMAT file that cannot be read: " + LastError());
  std::string line;
  std::getline(file, line);
  absl::string_view number = line;
  int version = 0;
  if (!absl::ConsumePrefix(&number, kFormatPrefix) || !absl::SimpleAtoi(number, &version)) {
    return Refuse(path_, "holds no Gapless store: its FORMAT file says " + Quoted(line));
  }
  if (version < 1 || version > kStoreFormatVersion) {
    return Refuse(path_, absl::StrCat("has format ", version, ", and this release reads 1 to ",
                                      kStoreFormatVersion, ": run the release that wrote it"));
  }
  return version;
}

}  // namespace gapless::rocks
