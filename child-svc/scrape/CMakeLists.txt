gapless_library(child_scrape gapless_child_discovery gapless_child_inputs gapless_child_relabel
                gapless_child_scrape_config gapless_http_client PkgConfig::xxhash)
