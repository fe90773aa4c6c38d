# Others compile these files. This target, which is never built, tells clang-tidy how to read them.
if(ICETOW_TESTS)
  file(GLOB outside_sources CONFIGURE_DEPENDS
    bench/*.c examples/*.c tests/api/*.c tests/fuzz/libfuzzer.c)
  add_library(lint_only OBJECT EXCLUDE_FROM_ALL ${outside_sources})
  target_link_libraries(lint_only PRIVATE icetow_objects)
endif()
