find_package(Boost 1.81 CONFIG REQUIRED)

gapless_library(runtime gapless_maintenance gapless_scrub gapless_transport)
target_link_libraries(gapless_runtime PRIVATE Boost::headers)
