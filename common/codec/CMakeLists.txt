gapless_library(codec gapless_model absl::inlined_vector PkgConfig::xxhash)
