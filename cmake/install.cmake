# What `cmake --install` writes, in the components runtime, runtime_dev, compiler, compiler_dev and command.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tgjit)

# The user of a static library links the dependencies that it was built for, by NAMES: the OpenMP of another
# compiler may lack what it calls, and LLVM's development files need not be there. FILES says where they were.
function(tgjit_install_library name component description)
  cmake_parse_arguments(PARSE_ARGV 3 its "" "" "NAMES;FILES;TARGETS")
  tgjit_unusual_folders(folders ${its_FILES})
  # As flags, since CMake refuses link directories inside the sources, where a conda environment may well lie.
  list(TRANSFORM folders PREPEND -Wl,-rpath, OUTPUT_VARIABLE run_paths)
  list(TRANSFORM folders PREPEND -L)
  list(TRANSFORM its_NAMES PREPEND -l OUTPUT_VARIABLE flags)
  foreach(flag IN LISTS folders run_paths flags)
    target_link_libraries(${name}_static INTERFACE $<INSTALL_INTERFACE:${flag}>)
  endforeach()

  install(TARGETS ${name}_shared ${name}_static ${its_TARGETS} EXPORT tgjit_${component}
    LIBRARY COMPONENT ${component} NAMELINK_COMPONENT ${component}_dev
    ARCHIVE COMPONENT ${component}_dev
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT tgjit_${component} NAMESPACE tgjit:: DESTINATION ${package_folder} COMPONENT ${component}_dev)

  string(JOIN " " private_flags ${folders} ${flags})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component}_dev)
endfunction()

set(components runtime runtime_dev)
tgjit_install_library(tgjit_runtime runtime "Runs models that tgjit exported, without LLVM"
  NAMES ${OpenMP_C_LIB_NAMES}
  FILES ${OpenMP_C_LIBRARIES})
install(DIRECTORY include/tgjit TYPE INCLUDE COMPONENT runtime_dev)
write_basic_package_version_file(tgjitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
# Under another name in the sources, where find_package would take it for an installation.
install(FILES cmake/package.cmake RENAME tgjitConfig.cmake DESTINATION ${package_folder} COMPONENT runtime_dev)
install(FILES ${PROJECT_BINARY_DIR}/tgjitConfigVersion.cmake DESTINATION ${package_folder} COMPONENT runtime_dev)

if(builds_compiler)
  list(APPEND components compiler compiler_dev)
  tgjit_install_library(tgjit compiler "Compiles a tensor graph once, and runs it at any size"
    NAMES LLVM-${LLVM_VERSION_MAJOR} ${JANSSON_LIBRARIES} ${OpenMP_C_LIB_NAMES}
    FILES ${llvm_library} ${JANSSON_LINK_LIBRARIES} ${OpenMP_C_LIBRARIES}
    TARGETS tgjit_default)
endif()

if(TARGET tgjit_command)
  list(APPEND components command)
  install(TARGETS tgjit_command EXPORT tgjit_command RUNTIME COMPONENT command)
  install(EXPORT tgjit_command NAMESPACE tgjit:: DESTINATION ${package_folder} COMPONENT command)
  install(FILES docs/tgjit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/debian.cmake)
endif()
