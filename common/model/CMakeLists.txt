find_file(PROTOZERO_HEADER protozero/varint.hpp REQUIRED)
find_library(UNISTRING_LIBRARY unistring REQUIRED)

gapless_library(model gapless_base PkgConfig::libre2)
target_link_libraries(gapless_model PRIVATE OpenSSL::Crypto PkgConfig::xxhash ${UNISTRING_LIBRARY})
