gapless_library(rocks gapless_tables gapless_codec)
target_link_libraries(gapless_rocks PRIVATE protobuf::libprotobuf RocksDB::rocksdb-shared
                      PkgConfig::xxhash)
