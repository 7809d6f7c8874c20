#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/status/status.h"

namespace gapless::rocks {

// A salvage keeps the tables that it replaces, whole, as the data directory `damaged/NUMBER`. A
// file of theirs may only have been missing, or unreadable by this build of RocksDB, and then they
// have samples that the new tables lack. NUMBER is above those of their files and below those of
// the new tables, so a file that is put back into `tables` can be told from the new ones.

inline constexpr const char* kArchiveDirectory = "damaged";

// The oldest first.
std::vector<std::filesystem::path> ListArchives(const std::filesystem::path& data);

// The number in the name of one of RocksDB's files, or of an archive. 0 if there is none.
uint64_t NumberOf(const std::filesystem::path& path);

// Says of new tables that all of their files are numbered above `number`.
absl::Status MarkAsSalvaged(const std::filesystem::path& tables, uint64_t number);
// Says of old tables that the new ones have all that their table files have, whatever comes back.
absl::Status MarkAsCopied(const std::filesystem::path& tables);

// Makes an archive of the directory `replaced`. `tables` are the new ones.
absl::Status Archive(const std::filesystem::path& replaced, const std::filesystem::path& tables);

// Keeps a table file with bad blocks past its compaction, with the few before it. It does its best.
void KeepDamagedFile(const std::filesystem::path& file);

// Moves the files that have been put back into `tables` to their archives, before RocksDB deletes
// them as unknown. Returns whether there were any.
bool SortOutReturnedFiles(const std::filesystem::path& tables);

}  // namespace gapless::rocks
