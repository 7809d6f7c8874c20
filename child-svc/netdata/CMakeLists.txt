gapless_library(child_netdata gapless_child_inputs gapless_access gapless_http_server
                gapless_metrics)
target_link_libraries(gapless_child_netdata PRIVATE OpenSSL::SSL)
