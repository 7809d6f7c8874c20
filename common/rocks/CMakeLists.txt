gapless_library(rocks gapless_store)
target_link_libraries(gapless_rocks PRIVATE gapless_process protobuf::libprotobuf RocksDB::rocksdb-shared
                      PkgConfig::xxhash)
