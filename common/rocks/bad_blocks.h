#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/rocks/blanks.h"
#include "common/rocks/rocks_options.h"
#include "common/tables/tables.h"

namespace gapless::rocks {

// Finds the bad blocks of the block table's files, and keeps the holes that blanking them leaves
// until the store has recorded its losses. It implements those three calls of Tables, and
// outlives the tables. Safe from any thread.
class BadBlocks {
 public:
  // `holes_file` keeps the holes across a crash. `base` has the files as they are.
  BadBlocks(std::filesystem::path holes_file, rocksdb::Env& base, bool is_read_only);

  Blanks& blanks() { return blanks_; }

  // Reads all of one table file, whose keys lie in `keys`.
  tables::Diagnosis Diagnose(const std::filesystem::path& file, const tables::KeyRange& keys,
                             RocksOptions options);
  std::vector<tables::KeyRange> Skip();
  void NoteRecorded();

 private:
  const std::filesystem::path holes_file_;
  rocksdb::Env& base_;
  const bool is_read_only_;
  Blanks blanks_;

  Mutex mutex_;
  std::map<std::string, Blanks::Places> found_ ABSL_GUARDED_BY(mutex_);  // Not blanked yet.
  std::vector<tables::KeyRange> holes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::rocks
