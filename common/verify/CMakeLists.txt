gapless_library(verify gapless_seals)
