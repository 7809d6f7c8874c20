#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/time.h"

namespace gapless {

// The entries of `directory` whose names contain `part`, in order. None if it cannot be listed.
std::vector<std::filesystem::path> ListFiles(const std::filesystem::path& directory,
                                             std::string_view part);

// Both count a file that is gone as empty, since RocksDB deletes files at any time.
uint64_t FileBytes(const std::filesystem::path& file);
uint64_t TreeBytes(const std::filesystem::path& directory);

bool Exists(const std::filesystem::path& path);
// Rounded up to the second. The epoch for a file that is gone.
Time ModifiedAt(const std::filesystem::path& path);
// Empty if it cannot be read.
std::string ReadSmallFile(const std::filesystem::path& file);
// Durably, or not at all.
absl::Status ReplaceSmallFile(const std::filesystem::path& file, std::string_view bytes);
// Does its best: what stays is removed before its place is used again.
void RemoveTree(const std::filesystem::path& path);

// For a file or a directory.
absl::Status Sync(const std::filesystem::path& path);
absl::Status RenameSynced(const std::filesystem::path& from, const std::filesystem::path& to);
// Renames a directory of files, or copies it to another volume. `to` appears only when it is whole.
absl::Status MoveFiles(const std::filesystem::path& from, const std::filesystem::path& to);
// Copies where the file system has no hard links.
absl::Status HardLink(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace gapless
