#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/status/status.h"

namespace gapless {

// A salvage keeps the tables that it replaces, whole, as the data directory `damaged/NUMBER`. A
// file of theirs may only have been missing, or unreadable by this build of RocksDB, and then they
// have samples that the new tables lack. NUMBER is above those of their files and below those of
// the new tables, so a file that is put back into `tables` can be told from the new ones.

inline constexpr const char* kArchiveDirectory = "damaged";

// The oldest first.
std::vector<std::filesystem::path> ListArchives(const std::filesystem::path& data);

// The number in the name of one of RocksDB's files, or of an archive. 0 if there is none.
uint64_t NumberOf(const std::filesystem::path& path);

// Makes an archive of the directory `replaced`. `tables` are the new ones.
absl::Status Archive(const std::filesystem::path& replaced, const std::filesystem::path& tables);

// Moves the files that have been put back into `tables` to their archives, before RocksDB deletes
// them as unknown. Returns whether there were any.
bool SortOutReturnedFiles(const std::filesystem::path& tables);

}  // namespace gapless
