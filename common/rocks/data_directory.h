#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"

namespace gapless::rocks {

inline constexpr int kStoreFormatVersion = 2;

// A locked directory that is empty or holds a store of a format that this release reads.
class DataDirectory {
 public:
  // Creates the directory if it is missing. After an error nothing in it has been touched.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::filesystem::path& path);
  // For a directory that holds a store, and is to stay as it is. Several readers may share it.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> OpenReadOnly(
      const std::filesystem::path& path);

  DataDirectory(const DataDirectory&) = delete;
  DataDirectory& operator=(const DataDirectory&) = delete;
  ~DataDirectory();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path tables_path() const { return path_ / "tables"; }

  // Call it before the tables are opened for writing. The store will migrate them, and an earlier
  // release must not open them from then on.
  absl::Status MarkAsCurrent() const;

 private:
  DataDirectory(std::filesystem::path path, int lock) : path_(std::move(path)), lock_(lock) {}

  // `mode` is flock's.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Lock(const std::filesystem::path& path,
                                                             int mode);
  // Gives the version, after marking an empty directory with this release's.
  absl::StatusOr<int> CheckFormat() const;
  absl::Status WriteFormat() const;

  const std::filesystem::path path_;
  const int lock_;  // The directory's own descriptor.
};

}  // namespace gapless::rocks
