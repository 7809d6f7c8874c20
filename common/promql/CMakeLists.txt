gapless_library(promql gapless_model absl::flat_hash_map)
gapless_add_folders(promql syntax histogram functions operators)
target_link_libraries(gapless_promql PRIVATE FastFloat::fast_float absl::time)
