gapless_library(replication gapless_store gapless_bundle_protos)
gapless_add_folders(replication bundle receive send siblings)
target_link_libraries(gapless_replication PRIVATE PkgConfig::libzstd PkgConfig::xxhash)
