# The fuzz targets, with libFuzzer as `fuzzer` and without it among the unit tests.
function(icetow_add_fuzz_driver name driver)
  file(GLOB targets CONFIGURE_DEPENDS tests/fuzz/targets/*.c)
  add_executable(${name} tests/fuzz/${driver} tests/fuzz/frame.c tests/fuzz/fuzz.c
                 tests/fuzz/mutate.c tests/fuzz/sample.c tests/fuzz/sandbox.c ${targets})
  target_link_libraries(${name} PRIVATE icetow_objects)
  # See tests/fuzz/sandbox.h.
  foreach(symbol ice_local_backend ice_s3_backend ice_webhdfs_backend getaddrinfo connect sendmsg
          ice_now_ms ice_runtime_backoff getrandom ice_runtime_cpus ice_runtime_jobs
          ice_runtime_jobs_between ice_parallel_help ice_crc32 ice_crc32c)
    target_link_options(${name} PRIVATE LINKER:--wrap=${symbol})
  endforeach()
endfunction()

if(ICETOW_SANITIZE MATCHES "fuzzer")
  icetow_add_fuzz_driver(fuzzer libfuzzer.c)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
if(ICETOW_TESTS)
  enable_testing()
  icetow_add_fuzz_driver(test_fuzz replay.c)
  add_test(NAME test_fuzz COMMAND test_fuzz)
endif()
