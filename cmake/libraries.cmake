# libtgjit and libtgjit_runtime, each static and shared, from an object library per src folder.

# A release keeps all that earlier ones offer, so this does not follow the version.
set(soversion 0)

add_library(tgjit_internal INTERFACE)
target_include_directories(tgjit_internal INTERFACE include src)
target_compile_definitions(tgjit_internal INTERFACE TGJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tgjit_internal INTERFACE OpenMP::OpenMP_C Threads::Threads m)

# libLLVM exports the linker's own symbols, such as _end, and so would we.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: tg_*; local: *; };\n")

# Exporting compiles for the CPU, so one file stands in for it where there is no such back end.
if(TGJIT_CPU_BACKEND)
  set(left_out "/src/engine/export/absent.c$")
  target_compile_definitions(tgjit_internal INTERFACE TGJIT_CPU_BACKEND)
else()
  set(left_out "/src/jit/cpu/|/src/engine/export/(contents|export|header).c$")
endif()

# The kernel cache is keyed by a kernel's loop IR, and by the code that turns that into an object. `file` is
# given the digest of that code.
function(tgjit_digest_backend file)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN} src/jit/ir/ir.h src/jit/ir/build.c src/jit/cache/cache.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  set(all "")
  foreach(source IN LISTS sources)
    file(SHA256 ${source} digest)
    string(SHA256 all "${all}${digest}")
  endforeach()
  set_property(SOURCE ${file} PROPERTY COMPILE_DEFINITIONS TGJIT_BACKEND_DIGEST="${all}")
endfunction()

function(tgjit_add_folders)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "${left_out}")
    add_library(tgjit_${folder} OBJECT ${sources})
    target_link_libraries(tgjit_${folder} PUBLIC tgjit_internal)
    # The library defines the builders that the macros would wrap.
    target_compile_definitions(tgjit_${folder} PRIVATE TG_NO_SOURCE_POSITIONS)
  endforeach()
endfunction()

# Adds <name>_static and <name>_shared, from the object libraries in PARTS.
function(tgjit_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" "PARTS;LINKS")
  list(TRANSFORM its_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

  # An archive ignores visibility, so internal names such as arena_new would meet the user's own. Linked
  # into one object first, they can be made local.
  set(whole ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r -o ${whole} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS ${its_PARTS} ${objects}
    COMMENT "Hiding the internal names of lib${name}.a"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name}_static STATIC ${whole})

  add_library(${name}_shared SHARED ${objects})
  set_target_properties(${name}_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${soversion})
  target_link_options(${name}_shared PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
  # Helper threads run its code for as long as their callers live.
  target_link_options(${name}_shared PRIVATE LINKER:-z,nodelete)

  foreach(target ${name}_static ${name}_shared)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    # Exported kernels call libm themselves. install.cmake names the others for an installed library.
    target_link_libraries(${target} PUBLIC m)
    foreach(dependency ${its_LINKS} OpenMP::OpenMP_C Threads::Threads)
      target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${dependency}>)
    endforeach()
  endforeach()
endfunction()

# Makes the target tgjit::<name>, both in a project that includes this one and once it is installed.
function(tgjit_publish target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(tgjit::${name} ALIAS ${target})
endfunction()

if(builds_compiler)
  tgjit_add_folders(${TGJIT_FOLDERS})
  target_link_libraries(tgjit_internal INTERFACE PkgConfig::JANSSON)
  target_include_directories(tgjit_jit SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIRS})
  target_link_libraries(tgjit_jit PUBLIC ${llvm_library} ${CMAKE_DL_LIBS})
  tgjit_digest_backend(src/jit/cpu/llvm/compile.c src/jit/cpu/llvm/*)
  tgjit_digest_backend(src/jit/opencl/opencl.c src/jit/opencl/print.c src/jit/opencl/spelling.c src/jit/opencl/driver/build.c)

  list(TRANSFORM TGJIT_FOLDERS PREPEND tgjit_ OUTPUT_VARIABLE parts)
  tgjit_add_library(tgjit PARTS ${parts} LINKS ${llvm_library} ${CMAKE_DL_LIBS} PkgConfig::JANSSON)
  add_library(tgjit_default INTERFACE)
  target_link_libraries(tgjit_default INTERFACE tgjit_shared)
  tgjit_publish(tgjit_default tgjit)
  tgjit_publish(tgjit_shared shared)
  tgjit_publish(tgjit_static static)
else()
  tgjit_add_folders(base runtime)
endif()

set(call_sources call.c detour.c load.c program.c stream.c)
list(TRANSFORM call_sources PREPEND src/engine/program/)
add_library(tgjit_calls OBJECT ${call_sources})
target_link_libraries(tgjit_calls PRIVATE tgjit_internal)
tgjit_add_library(tgjit_runtime PARTS tgjit_base tgjit_runtime tgjit_calls)
if(llvm_folder)
  set(runtime_path ${CMAKE_INSTALL_RPATH})
  list(REMOVE_ITEM runtime_path ${llvm_folder})
  set_target_properties(tgjit_runtime_shared PROPERTIES INSTALL_RPATH "${runtime_path}")
endif()
tgjit_publish(tgjit_runtime_static runtime)
tgjit_publish(tgjit_runtime_shared runtime_shared)
