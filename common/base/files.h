#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/time.h"

namespace gapless {

// The entries of `directory` whose names contain `part`, in order. None after an error.
std::vector<std::filesystem::path> ListFiles(const std::filesystem::path& directory,
                                             std::string_view part);

// Both count a file that is gone as empty, since RocksDB deletes files at any time.
uint64_t FileBytes(const std::filesystem::path& file);
uint64_t TreeBytes(const std::filesystem::path& directory);

bool Exists(const std::filesystem::path& path);
// The time is rounded up to the second. A file that is gone gives the epoch.
Time ModifiedAt(const std::filesystem::path& path);
// Returns an empty string if the file cannot be read.
std::string ReadSmallFile(const std::filesystem::path& file);
// Replaces the contents durably, or leaves the file as it was.
absl::Status ReplaceSmallFile(const std::filesystem::path& file, std::string_view bytes);
// Ignores errors. Callers remove what is left before they use the path again.
void RemoveTree(const std::filesystem::path& path);

// Flushes a file or a directory to the disk.
absl::Status Sync(const std::filesystem::path& path);
absl::Status RenameSynced(const std::filesystem::path& from, const std::filesystem::path& to);
// Renames a directory of files, or copies it to another volume. `to` appears only when it is whole.
absl::Status MoveFiles(const std::filesystem::path& from, const std::filesystem::path& to);
// Makes a copy instead if the file system has no hard links.
absl::Status HardLink(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace gapless
