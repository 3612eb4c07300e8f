# The libraries that ambigrad links: the target ag_dependencies, and their files in ag_link_files.
add_library(ag_dependencies INTERFACE)

# Debian's CMake config for oneDNN requires OpenCL, so each library is found by its files.
function(ag_require_header name header)
  find_path(AG_${name}_INCLUDE ${header} PATH_SUFFIXES openblas-openmp openblas REQUIRED)
  target_include_directories(ag_dependencies SYSTEM INTERFACE ${AG_${name}_INCLUDE})
endfunction()

function(ag_require name header)
  ag_require_header(${name} ${header})
  find_library(AG_${name}_LIBRARY ${name} PATH_SUFFIXES openblas-openmp REQUIRED)
  set(ag_link_files ${ag_link_files} ${AG_${name}_LIBRARY} PARENT_SCOPE)
endfunction()

set(ag_link_files)
ag_require(sleef sleef.h)
ag_require(dnnl dnnl.h)
ag_require(openblas cblas.h)
ag_require(lapacke lapacke.h)
ag_require_header(dlpack dlpack/dlpack.h)

# oneDNN and OpenBLAS bring GNU's OpenMP runtime, and clang's -fopenmp would add a second one.
if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  find_library(AG_gomp_LIBRARY NAMES gomp HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
  list(APPEND ag_link_files ${AG_gomp_LIBRARY})
  target_link_libraries(ag_dependencies INTERFACE ${ag_link_files} m)
else()
  find_package(OpenMP REQUIRED COMPONENTS C)
  target_link_libraries(ag_dependencies INTERFACE ${ag_link_files} OpenMP::OpenMP_C m)
  list(APPEND ag_link_files ${OpenMP_C_LIBRARIES})
endif()
