gapless_test(sites gapless_sites)
