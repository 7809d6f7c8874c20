gapless_library(ctl_text gapless_base)
target_link_libraries(gapless_ctl_text PRIVATE PkgConfig::libre2 ${UNISTRING_LIBRARY})
