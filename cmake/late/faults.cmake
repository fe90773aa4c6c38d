# The command with tests/faults/inject.c around it. The tests build it; nothing else does.
get_target_property(command_sources icetow SOURCES)
add_executable(icetow-faults EXCLUDE_FROM_ALL ${command_sources} tests/faults/inject.c)
target_include_directories(icetow-faults PRIVATE $<TARGET_PROPERTY:icetow,INCLUDE_DIRECTORIES>)
target_link_libraries(icetow-faults PRIVATE icetow_objects ${CMAKE_DL_LIBS})
foreach(name main ice_runtime_backoff
    ice_arena_alloc ice_arena_copy ice_arena_strdup ice_arena_printf ice_arena_text)
  target_link_options(icetow-faults PRIVATE LINKER:--wrap=${name})
endforeach()
if(NOT ICETOW_SANITIZE MATCHES address)
  target_link_options(icetow-faults PRIVATE -fsanitize=leak)
endif()
set_target_properties(icetow-faults PROPERTIES ENABLE_EXPORTS ON)

# The pool's unit test under ThreadSanitizer, which needs only the lowest layer.
if(NOT ICETOW_SANITIZE)
  file(GLOB base_sources CONFIGURE_DEPENDS src/base/*.c)
  add_executable(test_base_tsan EXCLUDE_FROM_ALL ${base_sources} tests/unit/test_base.c)
  target_include_directories(test_base_tsan PRIVATE include src)
  target_compile_options(test_base_tsan PRIVATE -g -O1 -fsanitize=thread)
  target_link_options(test_base_tsan PRIVATE -fsanitize=thread)
  target_link_libraries(test_base_tsan PRIVATE PkgConfig::DEPS cmocka Threads::Threads m)
endif()
