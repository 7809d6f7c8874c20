gapless_library(child_relabel gapless_model)
target_link_libraries(gapless_child_relabel PRIVATE OpenSSL::Crypto ${UNISTRING_LIBRARY})
