# Read by find_package(tgjit). It defines the targets of whichever components are installed:
#   runtime    tgjit::runtime, tgjit::runtime_shared
#   compiler   tgjit::tgjit, tgjit::shared, tgjit::static
#   command    tgjit::command
#   mpi        tgjit::mpi, only if it is asked for, since it needs MPI

foreach(_tgjit_component runtime compiler command)
  include("${CMAKE_CURRENT_LIST_DIR}/tgjit_${_tgjit_component}.cmake" OPTIONAL
    RESULT_VARIABLE tgjit_${_tgjit_component}_FOUND)
endforeach()

if(";${tgjit_FIND_COMPONENTS};" MATCHES ";mpi;")
  find_package(MPI QUIET COMPONENTS C)
  if(MPI_C_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/tgjit_mpi.cmake" OPTIONAL RESULT_VARIABLE tgjit_mpi_FOUND)
  endif()
endif()

foreach(_tgjit_component IN LISTS tgjit_FIND_COMPONENTS)
  if(tgjit_FIND_REQUIRED_${_tgjit_component} AND NOT tgjit_${_tgjit_component}_FOUND)
    set(tgjit_FOUND FALSE)
    set(tgjit_NOT_FOUND_MESSAGE "This installation of tgjit has no component '${_tgjit_component}'.")
  endif()
endforeach()
