# The libraries that ambigrad links: the target ag_dependencies, and their files in ag_link_files.
include(CheckFunctionExists)
add_library(ag_dependencies INTERFACE)
set(ag_link_files)

function(ag_require_version what found least)
  if(found VERSION_LESS least)
    message(SEND_ERROR "ambigrad needs ${what} ${least} or later, but found version '${found}'")
  endif()
endfunction()

# Sets `version` to the numbers of those macros of a header that match a pattern, joined by dots.
function(ag_version_in header macros)
  file(STRINGS ${header} lines REGEX "^#define (${macros}) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . numbers)
  set(version "${numbers}" PARENT_SCOPE)
endfunction()

# Debian's CMake config for oneDNN requires OpenCL, so each library is found by its files.
function(ag_require_header name header)
  find_path(AG_${name}_INCLUDE ${header} PATH_SUFFIXES openblas-openmp openblas REQUIRED)
  target_include_directories(ag_dependencies SYSTEM INTERFACE ${AG_${name}_INCLUDE})
endfunction()

macro(ag_require_library name)
  find_library(AG_${name}_LIBRARY ${name} REQUIRED)
  list(APPEND ag_link_files ${AG_${name}_LIBRARY})
endmacro()

# Sets `linked` if the libraries so far have this function. Only a success is remembered.
function(ag_links function)
  set(CMAKE_REQUIRED_LIBRARIES ${ag_link_files} m)
  set(CMAKE_REQUIRED_QUIET ON)
  check_function_exists(${function} AG_LINKS_${function})
  set(linked ${AG_LINKS_${function}} PARENT_SCOPE)
  if(NOT AG_LINKS_${function})
    unset(AG_LINKS_${function} CACHE)
  endif()
endfunction()

function(ag_require_function what function)
  ag_links(${function})
  if(NOT linked)
    message(SEND_ERROR "ambigrad needs ${what}, but cannot link ${function} from ${ag_link_files}")
  endif()
endfunction()

if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  ag_require_version(gcc ${CMAKE_C_COMPILER_VERSION} 11)
elseif(CMAKE_C_COMPILER_ID MATCHES "Clang")
  ag_require_version(clang ${CMAKE_C_COMPILER_VERSION} 14)
endif()

ag_require_header(sleef sleef.h)
ag_version_in(${AG_sleef_INCLUDE}/sleef.h "SLEEF_VERSION_(MAJOR|MINOR)")
ag_require_version(SLEEF "${version}" 3.5)
ag_require_library(sleef)

ag_require_header(dnnl dnnl.h)
file(GLOB headers ${AG_dnnl_INCLUDE}/dnnl_version.h ${AG_dnnl_INCLUDE}/oneapi/dnnl/dnnl_version.h)
list(POP_BACK headers header) # the newer place, to which the older one only points
ag_version_in(${header} "DNNL_VERSION_(MAJOR|MINOR)")
ag_require_version(oneDNN "${version}" 2.4)
ag_require_library(dnnl)

ag_require_header(json-c json-c/json.h)
ag_version_in(${AG_json-c_INCLUDE}/json-c/json_c_version.h "JSON_C_(MAJOR|MINOR)_VERSION")
ag_require_version(json-c "${version}" 0.14)
ag_require_library(json-c)

ag_require_header(dlpack dlpack/dlpack.h)
ag_version_in(${AG_dlpack_INCLUDE}/dlpack/dlpack.h "DLPACK_(MAJOR_|MINOR_)?VERSION")
string(REGEX REPLACE "^0?([0-9])0$" "0.\\1" version "${version}") # 0.5 says 050, and 0.6 says 60
ag_require_version(DLPack "${version}" 0.6)

# Unless BLA_VENDOR names a BLAS, OpenBLAS for OpenMP comes first. Fedora calls it openblaso.
if(NOT BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
  find_library(AG_openblas_LIBRARY NAMES openblaso openblas NAMES_PER_DIR PATH_SUFFIXES openblas-openmp)
else()
  unset(AG_openblas_LIBRARY CACHE)
endif()
if(AG_openblas_LIBRARY)
  list(APPEND ag_link_files ${AG_openblas_LIBRARY})
else()
  find_package(LAPACK REQUIRED)
  list(APPEND ag_link_files ${LAPACK_LIBRARIES})
endif()

# The C interfaces are part of some builds, and libraries of their own beside others.
macro(ag_require_interface name what function)
  ag_require_header(${name} ${name}.h)
  ag_links(${function})
  if(AG_${name}_LIBRARY OR NOT linked)
    ag_require_library(${name})
  endif()
  ag_require_function(${what} ${function})
endmacro()
ag_require_interface(cblas CBLAS cblas_dgemm)
ag_require_interface(lapacke "LAPACKE 3.4 or later" LAPACKE_dgemqrt_work)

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
ag_require_function("the runtime of OpenMP 5.0 or later" omp_pause_resource_all)

# Apple's linker refuses even a weak symbol that no library has; see src/kernels/vendor/openblas.h.
if(APPLE)
  list(APPEND ag_link_files -Wl,-undefined,dynamic_lookup)
endif()
target_link_libraries(ag_dependencies INTERFACE ${ag_link_files} m)
