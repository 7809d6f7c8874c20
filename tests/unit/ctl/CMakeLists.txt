gapless_test(ctl gapless_ctl)
