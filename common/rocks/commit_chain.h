#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/rocks/database.h"

// RocksDB takes a damaged write-ahead log or manifest for one that a crash cut short, and drops the
// rest without a word. Two things show it. Each commit replaces a key with the number of the one
// before by a key with its own, so a missing commit leaves a key too many. The first also writes
// the key 0, which stays. And a file beside the tables has the number of the last commit that was
// confirmed, so the end cannot go missing either.
namespace gapless::rocks {

inline constexpr const char* kCommitFile = "COMMITTED";

struct CommitChain {
  uint64_t last = 0;
  bool lacks_earlier = false;  // Some commits before the last.
  bool lacks_end = false;
};

absl::StatusOr<CommitChain> ReadCommitChain(const Database& database,
                                            const std::filesystem::path& tables);

// The file is written after each sync and never synced itself, so it is never ahead.
class CommitFile {
 public:
  explicit CommitFile(const std::filesystem::path& tables);

  // 0 if the file is missing or damaged.
  static uint64_t Read(const std::filesystem::path& tables);
  void Write(uint64_t number) const;

 private:
  FileDescriptor file_;
};

}  // namespace gapless::rocks
