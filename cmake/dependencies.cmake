# The libraries that ambigrad links, gathered in the target ag_dependencies.
find_package(OpenMP REQUIRED COMPONENTS C)
add_library(ag_dependencies INTERFACE)

# Debian's CMake config for oneDNN requires OpenCL, so each library is found by its files.
function(ag_require name header)
  find_path(AG_${name}_INCLUDE ${header} PATH_SUFFIXES openblas-openmp openblas REQUIRED)
  find_library(AG_${name}_LIBRARY ${name} PATH_SUFFIXES openblas-openmp REQUIRED)
  target_include_directories(ag_dependencies SYSTEM INTERFACE ${AG_${name}_INCLUDE})
  target_link_libraries(ag_dependencies INTERFACE ${AG_${name}_LIBRARY})
endfunction()

ag_require(sleef sleef.h)
ag_require(dnnl dnnl.h)
ag_require(openblas cblas.h)
ag_require(lapacke lapacke.h)
target_link_libraries(ag_dependencies INTERFACE OpenMP::OpenMP_C m)
