gapless_library(scrub gapless_verify)
