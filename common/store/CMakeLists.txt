gapless_library(store gapless_codec gapless_tables absl::inlined_vector)
gapless_add_folders(store catalog changes format repair samples)
target_link_libraries(gapless_store PRIVATE gapless_record_protos)
