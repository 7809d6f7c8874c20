gapless_library(rocks gapless_store)
target_link_libraries(gapless_rocks PRIVATE protobuf::libprotobuf RocksDB::rocksdb-shared
                      PkgConfig::xxhash)
