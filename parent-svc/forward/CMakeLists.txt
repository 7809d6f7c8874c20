gapless_library(forward gapless_daemon gapless_forwarding_protos gapless_prometheus_protos
                PkgConfig::xxhash Snappy::snappy)
