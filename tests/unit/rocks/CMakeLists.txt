gapless_test(rocks gapless_test_store gapless_rocks gapless_test_support RocksDB::rocksdb-shared)
