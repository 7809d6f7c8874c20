add_subdirectory(text)

foreach(shell bash zsh fish)
  file(READ shells/gaplessctl.${shell} ${shell}_script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shells/gaplessctl.${shell})
endforeach()
configure_file(shells/scripts.h.in generated/shell_scripts.h @ONLY)

gapless_library(ctl gapless_ctl_text gapless_access gapless_api_protos gapless_http_client
                gapless_query_text)
gapless_add_folders(ctl connection commands)
target_link_libraries(gapless_ctl PRIVATE gRPC::grpc++)
target_include_directories(gapless_ctl SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# It mostly waits for the service, so a fast build is worth more than fast code.
target_compile_options(gapless_ctl PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(gaplessctl main.cc)
target_link_libraries(gaplessctl PRIVATE gapless_ctl)
