# The tgjit command, built as <build>/tgjit.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tgjit_command ${sources})
set_target_properties(tgjit_command PROPERTIES OUTPUT_NAME tgjit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tgjit_command PRIVATE tgjit::static PkgConfig::JANSSON m)
