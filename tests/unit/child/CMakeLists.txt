gapless_test(child gapless_child_clock gapless_child_collection gapless_child_remote_write
             gapless_prometheus_protos gapless_test_store gapless_write_v2_protos)
