# Generated files repeat their static names.
set(CMAKE_UNITY_BUILD OFF)
set(generated ${CMAKE_CURRENT_BINARY_DIR})
set(root ${CMAKE_CURRENT_SOURCE_DIR})

# Compiles the given files into the library gapless_NAME. With GRPC it makes their service stubs,
# which are slow to compile, instead of their messages.
function(gapless_protos name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "GRPC;OBJECT" "" "FILES;LINK")
  set(suffix pb)
  set(output --cpp_out=${generated})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(output --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  foreach(file ${ARG_FILES})
    add_custom_command(
      OUTPUT ${generated}/${file}.${suffix}.cc ${generated}/${file}.${suffix}.h
      COMMAND protobuf::protoc -I${root} ${output} ${root}/${file}.proto
      DEPENDS ${root}/${file}.proto)
    list(APPEND sources ${generated}/${file}.${suffix}.cc)
  endforeach()
  if(ARG_OBJECT)
    add_library(gapless_${name} OBJECT ${sources})
  else()
    add_library(gapless_${name} STATIC ${sources})
  endif()
  target_include_directories(gapless_${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(gapless_${name} PUBLIC protobuf::libprotobuf ${ARG_LINK})
endfunction()

gapless_protos(record_protos FILES gapless/store/v1/records)
gapless_protos(forwarding_protos FILES gapless/store/v1/forwarding)
gapless_protos(prometheus_protos FILES prometheus/remote)
gapless_protos(write_v2_protos FILES prometheus/write_v2 LINK gapless_prometheus_protos)
gapless_protos(otlp_protos FILES opentelemetry/metrics_service)
gapless_protos(replication_protos FILES gapless/v1/common gapless/v1/replication)
gapless_protos(bundle_protos FILES gapless/v1/bundle LINK gapless_replication_protos)
gapless_protos(forward_note_protos FILES gapless/v1/forward_note LINK gapless_replication_protos)
gapless_protos(site_note_protos FILES gapless/v1/site_note)
gapless_protos(api_protos FILES gapless/v1/admin gapless/v1/coverage gapless/v1/ingest gapless/v1/sites
               LINK gapless_replication_protos)
gapless_protos(page_protos FILES gapless/page/v1/page LINK gapless_api_protos)
gapless_protos(services GRPC FILES gapless/v1/replication gapless/v1/admin gapless/v1/ingest
               LINK gapless_api_protos gRPC::grpc++)

# Nothing calls these messages, but reflection needs them to describe the health service.
gapless_protos(health_protos OBJECT FILES grpc/health/v1/health)
