cmake_minimum_required(VERSION 3.25)
project(gapless VERSION 0.2.0 LANGUAGES C CXX)

option(GAPLESS_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)
set(GAPLESS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The presets compile a directory's files together, since most of a file's time goes on headers.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# The codec's decimal scaling must round alike on every processor.
add_compile_options(-ffp-contract=off)
# A binary, and its entry in the compiler's cache, must not depend on where the sources lie.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(GAPLESS_SANITIZE)
  add_compile_options(-fsanitize=${GAPLESS_SANITIZE} -fno-sanitize-recover=all -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GAPLESS_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL 3 REQUIRED)
foreach(package absl gRPC RocksDB prometheus-cpp CLI11 spdlog FastFloat Snappy)
  find_package(${package} CONFIG REQUIRED)
endforeach()
# gRPC looks for Protobuf itself. A second search would clash with the targets of a current one.
if(NOT TARGET protobuf::protoc)
  find_package(Protobuf MODULE REQUIRED)
endif()
pkg_check_modules(libre2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)

add_library(gapless_options INTERFACE)
target_include_directories(gapless_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(gapless_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${GAPLESS_WERROR}>:-Werror>)

# Builds the current directory's sources, but for main.cc, as the library gapless_NAME.
function(gapless_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(gapless_${name} STATIC ${sources})
  target_link_libraries(gapless_${name} PUBLIC gapless_options ${ARGN})
endfunction()

# Adds the sources of these subdirectories to gapless_NAME.
function(gapless_add_folders name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  target_sources(gapless_${name} PRIVATE ${sources})
endfunction()

add_subdirectory(protos)
foreach(module base process flags http model kubernetes access codec promql tables rocks store maintenance replication
               query seals coverage verify query_api scrub transport runtime metrics admin server ctl)
  add_subdirectory(common/${module})
endforeach()
add_subdirectory(child-svc)
add_subdirectory(parent-svc)
add_subdirectory(common/packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
