# libtgjit, static (tgjit::static) and shared (tgjit::shared), from an object library per src folder.

add_library(tgjit_internal INTERFACE)
target_include_directories(tgjit_internal INTERFACE include src)
target_compile_definitions(tgjit_internal INTERFACE TGJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tgjit_internal INTERFACE OpenMP::OpenMP_C Threads::Threads PkgConfig::JANSSON m)

set(parts "")
set(objects "")
foreach(folder IN LISTS TGJIT_FOLDERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  if(NOT sources)
    add_library(tgjit_${folder} INTERFACE)
    continue()
  endif()
  add_library(tgjit_${folder} OBJECT ${sources})
  target_link_libraries(tgjit_${folder} PUBLIC tgjit_internal)
  if(folder STREQUAL "jit")
    target_include_directories(tgjit_jit SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
    target_link_libraries(tgjit_jit PUBLIC LLVM)
  endif()
  if(folder STREQUAL "engine")  # It defines the builders that the macros would wrap.
    target_compile_definitions(tgjit_engine PRIVATE TG_NO_SOURCE_POSITIONS)
  endif()
  list(APPEND parts tgjit_${folder})
  list(APPEND objects $<TARGET_OBJECTS:tgjit_${folder}>)
endforeach()

# An archive ignores visibility, so internal names such as arena_new would meet the user's own. Linked
# into one object first, they can be made local.
set(whole ${PROJECT_BINARY_DIR}/tgjit.o)
add_custom_command(
  OUTPUT ${whole}
  COMMAND ${CMAKE_LINKER} -r -o ${whole} ${objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
  DEPENDS ${parts} ${objects}
  COMMENT "Hiding the internal names of libtgjit.a"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(tgjit_static STATIC ${whole})

add_library(tgjit_shared SHARED ${objects})
set_target_properties(tgjit_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# libLLVM exports the linker's own symbols, such as _end, and so would we.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: tg_*; local: *; };\n")
target_link_options(tgjit_shared PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)

foreach(kind static shared)
  set_target_properties(tgjit_${kind} PROPERTIES OUTPUT_NAME tgjit LINKER_LANGUAGE C)
  target_include_directories(tgjit_${kind} PUBLIC include)
  target_link_libraries(tgjit_${kind} PRIVATE LLVM OpenMP::OpenMP_C Threads::Threads PkgConfig::JANSSON m)
  add_library(tgjit::${kind} ALIAS tgjit_${kind})
endforeach()
