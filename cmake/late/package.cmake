# The .deb, which holds all that is installed. packaging/make-packages asks for it.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The icetow project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The icetow and icetow-sql commands, and the C library.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  # What is opened at run time, where dpkg-shlibdeps does not look.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libcurl4, libedit2, libpq5, tzdata")
  include(CPack)
endif()
