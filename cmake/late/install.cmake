# What `cmake --install` gives. The command holds the library's code, so it runs from any prefix.
include(CMakePackageConfigHelpers)

configure_file(packaging/icetow-bundle icetow-bundle COPYONLY)
install(TARGETS icetow)
install(PROGRAMS ${CMAKE_BINARY_DIR}/icetow-sql packaging/icetow-bundle TYPE BIN)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

# Installs what the command prints when given the remaining arguments.
function(install_printed name folder)
  set(file ${CMAKE_BINARY_DIR}/printed/${name})
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/printed)
  add_custom_command(OUTPUT ${file} COMMAND icetow ${ARGN} > ${file} DEPENDS icetow VERBATIM)
  add_custom_target(printed_${name} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "Leaving out man pages and completion, which need CMAKE_CROSSCOMPILING_EMULATOR")
else()
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions) # Debian's zsh has site-functions under /usr/local only
  endif()
  install_printed(icetow.1 ${CMAKE_INSTALL_MANDIR}/man1 help --man)
  install_printed(icetow ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
  install_printed(_icetow ${CMAKE_INSTALL_DATADIR}/zsh/${zsh_folder} completion zsh)
  install_printed(icetow.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)
  install(FILES packaging/icetow-sql.1 packaging/icetow-bundle.1
    DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# libcurl and libpq are loaded at first use, not linked.
set(static_needs ${DEPS_LIBRARIES} murmurhash roaring pthread m ${CMAKE_DL_LIBS})
list(REMOVE_ITEM static_needs curl pq)
list(REMOVE_DUPLICATES static_needs)
target_link_libraries(icetow_static INTERFACE ${static_needs})
target_link_directories(icetow_static INTERFACE ${DEPS_LIBRARY_DIRS})
set_target_properties(icetow_shared PROPERTIES EXPORT_NAME icetow)
set_target_properties(icetow_static PROPERTIES EXPORT_NAME static)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/icetow)
write_basic_package_version_file(icetow-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS icetow_shared icetow_static EXPORT icetow-config
  LIBRARY COMPONENT library ARCHIVE COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT icetow-config NAMESPACE icetow:: DESTINATION ${package_folder} COMPONENT library)
install(FILES ${CMAKE_BINARY_DIR}/icetow-config-version.cmake DESTINATION ${package_folder}
  COMPONENT library)

# Paths start from the file's own place, since `cmake --install --prefix` may choose another.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" pc_prefix ${pc_prefix})
list(TRANSFORM DEPS_LIBRARY_DIRS PREPEND -L OUTPUT_VARIABLE pc_folders)
list(TRANSFORM static_needs PREPEND -l OUTPUT_VARIABLE pc_libraries)
string(JOIN " " pc_static ${pc_folders} ${pc_libraries})
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(pc_rpath " -Wl,-rpath,\${libdir}")
endif()
configure_file(packaging/icetow.pc.in icetow.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/icetow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT library)
