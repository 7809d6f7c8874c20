#pragma once

#include <memory>

namespace rocksdb {
class Env;
class FileSystem;
}  // namespace rocksdb

// RocksDB 7.8 parses a table file's properties before it verifies their checksum, and Debian's
// build aborts if one bit of them is set. That would end every start, so such a file is refused.
namespace gapless::rocks {

std::shared_ptr<rocksdb::FileSystem> GuardTableFiles(
    const std::shared_ptr<rocksdb::FileSystem>& files);

// The default environment, with its file system guarded.
rocksdb::Env* GuardedEnv();

}  // namespace gapless::rocks
