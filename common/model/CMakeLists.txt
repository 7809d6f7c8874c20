gapless_library(model gapless_base PkgConfig::libre2)
