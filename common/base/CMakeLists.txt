find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

gapless_library(base absl::status absl::statusor absl::strings absl::str_format absl::time
                absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::btree Threads::Threads)
target_link_libraries(gapless_base PRIVATE spdlog::spdlog)
target_include_directories(gapless_base SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})
# It follows SOURCE_DATE_EPOCH, and is cached so that configuring again rebuilds nothing.
string(TIMESTAMP now "%s" UTC)
set(GAPLESS_BUILD_TIME ${now} CACHE STRING "Unix seconds, before which no clock is believed")
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS
  "GAPLESS_VERSION=\"${PROJECT_VERSION}\";GAPLESS_BUILD_TIME=${GAPLESS_BUILD_TIME}")
