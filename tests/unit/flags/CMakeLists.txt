gapless_test(flags gapless_flags)
