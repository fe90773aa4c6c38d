cmake_minimum_required(VERSION 3.21)
project(icetow VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Move, restore and maintain Apache Iceberg tables without Spark")
include(GNUInstallDirs)

option(ICETOW_TESTS "Build the unit tests" OFF)
option(ICETOW_WERROR "Treat warnings as errors" OFF)
set(ICETOW_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wmissing-prototypes)
add_link_options(LINKER:--as-needed)
if(ICETOW_WERROR)
  add_compile_options(-Werror)
endif()
if(ICETOW_SANITIZE)
  add_compile_options(-fsanitize=${ICETOW_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ICETOW_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET
  expat json-c krb5 krb5-gssapi libbrotlidec libbrotlienc libcrypto libcurl libdeflate libisal
  liblz4 libpq libutf8proc libxxhash libzstd snappy sqlite3 yaml-0.1)
find_library(MURMURHASH_LIBRARY murmurhash REQUIRED)
find_library(ROARING_LIBRARY roaring REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS cmake/*.cmake)
foreach(module IN LISTS modules)
  include(${module})
endforeach()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")

add_library(icetow_objects OBJECT ${library_sources} ${generated_sources})
target_include_directories(icetow_objects PUBLIC include src ${generated_includes})
target_compile_definitions(icetow_objects PRIVATE ICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(icetow_objects PUBLIC
  PkgConfig::DEPS ${MURMURHASH_LIBRARY} ${ROARING_LIBRARY} Threads::Threads m ${CMAKE_DL_LIBS})

add_library(icetow_shared SHARED)
target_link_libraries(icetow_shared PRIVATE icetow_objects)
add_library(icetow_static STATIC $<TARGET_OBJECTS:icetow_objects>)
set_target_properties(icetow_shared icetow_static PROPERTIES OUTPUT_NAME icetow)
# Before 1.0, a minor version may add fields to structs that callers allocate.
set_target_properties(icetow_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(icetow ${cli_sources})
target_link_libraries(icetow PRIVATE icetow_objects)

file(GLOB late_modules CONFIGURE_DEPENDS cmake/late/*.cmake)
foreach(module IN LISTS late_modules)
  include(${module})
endforeach()

if(ICETOW_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source IN LISTS unit_tests)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE icetow_objects PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()
