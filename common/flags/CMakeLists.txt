find_package(tomlplusplus CONFIG REQUIRED)

gapless_library(flags gapless_base)
target_link_libraries(gapless_flags PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
