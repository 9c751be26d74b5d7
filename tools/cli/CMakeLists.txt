# The tgjit command, built as <build>/tgjit.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON QUIET IMPORTED_TARGET jansson)
endif()
if(NOT JANSSON_FOUND)
  message(WARNING "The tgjit command will not be built: it needs pkg-config and Jansson (libjansson-dev).")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tgjit_command ${sources})
set_target_properties(tgjit_command PROPERTIES OUTPUT_NAME tgjit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tgjit_command PRIVATE tgjit::static PkgConfig::JANSSON m)
