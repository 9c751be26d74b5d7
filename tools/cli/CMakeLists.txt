# The tgjit command, built as <build>/tgjit.

pkg_check_modules(LIBEDIT QUIET IMPORTED_TARGET libedit)
if(NOT LIBEDIT_FOUND)
  message(WARNING "The tgjit command will not be built: it needs libedit (libedit-dev).")
  return()
endif()

# The REPL's prelude becomes an array of bytes.
file(READ repl/prelude.tg prelude_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," prelude_bytes "${prelude_bytes}")
configure_file(repl/prelude.h.in prelude.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS repl/prelude.tg)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tgjit_command ${sources})
add_executable(tgjit::command ALIAS tgjit_command)
set_target_properties(tgjit_command PROPERTIES
  OUTPUT_NAME tgjit EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(tgjit_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tgjit_command PRIVATE ${library_of_tools} PkgConfig::JANSSON PkgConfig::LIBEDIT Threads::Threads m)
