find_package(Boost 1.81 CONFIG REQUIRED)

gapless_library(runtime gapless_maintenance gapless_transport gapless_verify)
target_link_libraries(gapless_runtime PRIVATE Boost::headers)
