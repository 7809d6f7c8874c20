gapless_library(child_collection gapless_child_host gapless_child_scrape gapless_store
                PkgConfig::xxhash)
