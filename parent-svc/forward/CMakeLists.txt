gapless_library(forward gapless_server gapless_http_client gapless_forwarding_protos
                gapless_forward_note_protos gapless_write_v2_protos PkgConfig::xxhash
                Snappy::snappy OpenSSL::Crypto)
gapless_add_folders(forward sharing)
