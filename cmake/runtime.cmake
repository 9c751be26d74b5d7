# libtgjit_runtime, which runs exported models without LLVM: static (tgjit::runtime) and shared
# (tgjit::runtime_shared).

add_library(tgjit_calls OBJECT src/engine/program/call.c src/engine/program/load.c src/engine/program/program.c)
target_link_libraries(tgjit_calls PRIVATE tgjit_internal)
set(runtime_parts tgjit_base tgjit_runtime tgjit_calls)
list(TRANSFORM runtime_parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE runtime_objects)

# As in libtgjit.a, the internal names are made local.
set(whole_runtime ${PROJECT_BINARY_DIR}/tgjit_runtime.o)
add_custom_command(
  OUTPUT ${whole_runtime}
  COMMAND ${CMAKE_LINKER} -r -o ${whole_runtime} ${runtime_objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole_runtime}
  DEPENDS ${runtime_parts} ${runtime_objects}
  COMMENT "Hiding the internal names of libtgjit_runtime.a"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(tgjit_runtime_static STATIC ${whole_runtime})

add_library(tgjit_runtime_shared SHARED ${runtime_objects})
set_target_properties(tgjit_runtime_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

foreach(kind static shared)
  set_target_properties(tgjit_runtime_${kind} PROPERTIES OUTPUT_NAME tgjit_runtime LINKER_LANGUAGE C)
  target_include_directories(tgjit_runtime_${kind} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  # Exported kernels call libm themselves.
  target_link_libraries(tgjit_runtime_${kind} PUBLIC m PRIVATE OpenMP::OpenMP_C Threads::Threads)
endforeach()
set_target_properties(tgjit_runtime_static PROPERTIES EXPORT_NAME runtime)
set_target_properties(tgjit_runtime_shared PROPERTIES EXPORT_NAME runtime_shared)
add_library(tgjit::runtime ALIAS tgjit_runtime_static)
add_library(tgjit::runtime_shared ALIAS tgjit_runtime_shared)
