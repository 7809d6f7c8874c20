gapless_test(host gapless_child_host)
