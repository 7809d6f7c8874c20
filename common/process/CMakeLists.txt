gapless_library(process gapless_base)
