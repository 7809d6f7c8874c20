gapless_library(promql gapless_model)
gapless_add_folders(promql syntax histogram functions operators)
target_link_libraries(gapless_promql PRIVATE PkgConfig::libre2 absl::flat_hash_map absl::time)
