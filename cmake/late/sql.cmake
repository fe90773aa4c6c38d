# icetow-sql is icetow under another name. Its shell loads libedit only when it starts.
pkg_check_modules(EDIT REQUIRED libedit)
target_include_directories(icetow PRIVATE ${EDIT_INCLUDE_DIRS})
add_custom_command(TARGET icetow POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink icetow ${CMAKE_BINARY_DIR}/icetow-sql)
