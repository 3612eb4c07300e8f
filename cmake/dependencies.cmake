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
ag_require(json-c json-c/json.h)
ag_require_header(dlpack dlpack/dlpack.h)

# oneDNN and OpenBLAS load their OpenMP runtime as libgomp, so we do too: by name, since conda has
# its own. Clang's -fopenmp would add a second runtime.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_options(ag_dependencies INTERFACE $<$<C_COMPILER_ID:GNU>:-fopenmp>)
  list(APPEND ag_link_files gomp pthread)
else()
  find_package(OpenMP REQUIRED COMPONENTS C)
  target_link_libraries(ag_dependencies INTERFACE OpenMP::OpenMP_C)
  list(APPEND ag_link_files ${OpenMP_C_LIBRARIES})
endif()
target_link_libraries(ag_dependencies INTERFACE ${ag_link_files} m)
