gapless_library(store gapless_codec absl::inlined_vector absl::time)
target_link_libraries(gapless_store PRIVATE gapless_record_protos)
