#pragma once

#include <cstddef>
#include <cstdint>

namespace rocksdb {
class Env;
}

namespace gapless::rocks {

class BadBlocks;

struct RocksOptions {
  // For both tables together. One such buffer fills while another is flushed.
  size_t write_buffer_bytes = size_t{1} << 20;
  // A compaction keeps a few files twice on the disk for a moment.
  size_t file_bytes = size_t{8} << 20;
  // Writes wait while a table has this many flushed buffers that are not compacted yet.
  int max_fresh_files = 32;
  // Of each table's files, with their indexes and filters. The filters of ten million series fit.
  size_t state_cache_bytes = size_t{32} << 20;
  size_t block_cache_bytes = size_t{1} << 20;
  // Tests swap the file system.
  rocksdb::Env* env = nullptr;
  // No byte of the data directory changes.
  bool is_read_only = false;
  // RocksDisk sets it for the tables that it opens.
  BadBlocks* bad_blocks = nullptr;
};

// Keeps the log and the compactions to a small share of the cap, where 0 is none. A child saves
// memory, and a parent time.
RocksOptions RocksOptionsFor(uint64_t max_disk_bytes, bool is_parent);
RocksOptions FittedTo(uint64_t max_disk_bytes, RocksOptions options);

}  // namespace gapless::rocks
