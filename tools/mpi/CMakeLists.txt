# libtgjit_mpi, the only code that links MPI. It is an archive, so it takes the user's choice of libtgjit.

find_package(MPI COMPONENTS C)
tgjit_require(MPI_C_FOUND "MPI" libopenmpi-dev)

add_library(tgjit_mpi STATIC transport.c)
target_include_directories(tgjit_mpi PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tgjit_mpi PUBLIC MPI::MPI_C)
set_target_properties(tgjit_mpi PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
tgjit_publish(tgjit_mpi mpi)

if(TGJIT_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS tgjit_mpi EXPORT tgjit_mpi ARCHIVE COMPONENT mpi INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES tgjit_mpi.h TYPE INCLUDE COMPONENT mpi)
  install(EXPORT tgjit_mpi NAMESPACE tgjit:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tgjit COMPONENT mpi)
endif()
