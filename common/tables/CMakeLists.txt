gapless_library(tables gapless_base)
