find_file(PROTOZERO_HEADER protozero/varint.hpp REQUIRED)

gapless_library(codec gapless_model absl::inlined_vector PkgConfig::xxhash)
