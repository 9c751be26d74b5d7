# The extension module, tgjit._core. With <build>/python on PYTHONPATH, the package works uninstalled.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

set(package ${PROJECT_BINARY_DIR}/python/tgjit)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
Python_add_library(tgjit_python MODULE WITH_SOABI ${sources})
set_target_properties(tgjit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(tgjit_python PRIVATE tgjit::static Python::NumPy)
# Keeps this copy of the library apart from any other in the process.
target_link_options(tgjit_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS tgjit_python LIBRARY DESTINATION tgjit COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tgjit/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
