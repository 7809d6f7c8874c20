gapless_library(transport gapless_replication gapless_access gapless_api_protos)
target_link_libraries(gapless_transport PRIVATE gapless_http_server gapless_services
                      gRPC::grpc++_reflection
                      INTERFACE $<TARGET_OBJECTS:gapless_health_protos>)
# Current releases of gRPC and Protobuf log through these, which Debian 12's Abseil lacks.
if(TARGET absl::log)
  target_link_libraries(gapless_transport PRIVATE absl::log_globals absl::log_initialize
                        absl::log_sink_registry)
endif()
add_dependencies(gapless_transport gapless_health_protos)
