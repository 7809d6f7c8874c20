gapless_library(child_inputs gapless_flags gapless_http gapless_query FastFloat::fast_float
                PkgConfig::libre2 Threads::Threads)
