# The launcher is part of the library, so the two can't be of different versions.
set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/spark/launcher.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${launcher})
file(READ ${launcher} launcher_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," launcher_bytes "${launcher_bytes}")
file(CONFIGURE OUTPUT generated/spark_launcher.c
  CONTENT "const unsigned char ice_spark_launcher[] = {@launcher_bytes@0};\n" @ONLY)
list(APPEND generated_sources ${CMAKE_CURRENT_BINARY_DIR}/generated/spark_launcher.c)
