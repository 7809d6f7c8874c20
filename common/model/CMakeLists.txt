gapless_library(model gapless_base)
