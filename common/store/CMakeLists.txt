gapless_library(store gapless_codec gapless_tables)
gapless_add_folders(store catalog changes format index repair samples)
target_link_libraries(gapless_store PRIVATE gapless_record_protos PkgConfig::xxhash)
