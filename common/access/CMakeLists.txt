find_package(tomlplusplus CONFIG REQUIRED)

gapless_library(access gapless_flags gapless_http gapless_model)
target_link_libraries(gapless_access PRIVATE OpenSSL::SSL tomlplusplus::tomlplusplus)
