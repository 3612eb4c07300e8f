# The programs of tests/, examples/ and bench/, and the optional libraries that they ask for.

# A plain build leaves out what needs a missing optional library. With AG_REQUIRE_ALL it fails.
function(ag_leave_out what need)
  if(AG_REQUIRE_ALL)
    message(SEND_ERROR "Missing for ${what}: ${need}")
  else()
    message(NOTICE "Leaving out ${what}, for lack of ${need}")
  endif()
endfunction()

# From version 7, SUNDIALS has a library that all the others need. If it was built with MPI, its
# headers and their constants need that MPI too, which is the system's own.
find_library(AG_sundials_core_LIBRARY sundials_core)
if(AG_sundials_core_LIBRARY)
  pkg_check_modules(mpi-c QUIET IMPORTED_TARGET mpi-c)
  set(ag_beside_sundials ${AG_sundials_core_LIBRARY})
  if(mpi-c_FOUND)
    list(APPEND ag_beside_sundials PkgConfig::mpi-c)
  elseif(TARGET MPI::MPI_C)
    list(APPEND ag_beside_sundials MPI::MPI_C)
  endif()
endif()

# Adds to `missing` if a source does not compile against the headers of these libraries, as when
# their version is too old or too new for it. Only a success is remembered.
function(ag_try_headers source names libraries)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
  string(MAKE_C_IDENTIFIER AG_COMPILES_${path} compiles)
  if(${compiles})
    return()
  endif()
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(folders include src tests bench)
  list(TRANSFORM folders PREPEND ${PROJECT_SOURCE_DIR}/)
  try_compile(${compiles} SOURCES ${source} LINK_LIBRARIES ${libraries} OUTPUT_VARIABLE output
              COMPILE_DEFINITIONS -Werror=implicit-function-declaration
              CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${folders}")
  if(NOT ${compiles})
    string(REGEX MATCH "error: [^\n;]*" error "${output}")
    set(missing ${missing} "headers of ${names} that it compiles with (${error})" PARENT_SCOPE)
  endif()
endfunction()

# Sets `libraries` to those that comments in the sources ask for, and `missing` to what is not there:
# "pkg-config: MODULE..." or, for a library that has no module, "libraries: NAME...".
function(ag_wanted_libraries)
  set(libraries)
  set(missing)
  foreach(source ${ARGN})
    file(STRINGS ${source} wanted REGEX "^/\\* libraries: |pkg-config: " LIMIT_COUNT 1)
    if(NOT wanted MATCHES "(pkg-config|libraries): ([-+._a-zA-Z0-9 ]*[a-zA-Z0-9])")
      continue()
    endif()
    set(how ${CMAKE_MATCH_1})
    set(text ${CMAKE_MATCH_2})
    separate_arguments(names UNIX_COMMAND ${text})
    foreach(name ${names})
      if(name MATCHES "^ambigrad")
        set(library ambigrad::${name})
      elseif(how STREQUAL "pkg-config")
        pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name})
        set(library PkgConfig::${name})
      else()
        find_library(AG_${name}_LIBRARY ${name})
        set(library ${AG_${name}_LIBRARY})
      endif()
      if(NOT TARGET ${library} AND NOT EXISTS ${library})
        list(APPEND missing ${name})
      endif()
      list(APPEND libraries ${library})
    endforeach()
    if(text MATCHES "^sundials")
      list(APPEND libraries ${ag_beside_sundials})
    endif()
    if(NOT missing AND NOT text MATCHES "^ambigrad")
      get_filename_component(source ${source} ABSOLUTE)
      ag_try_headers(${source} ${text} "${libraries}")
    endif()
  endforeach()
  set(libraries "${libraries}" PARENT_SCOPE)
  set(missing "${missing}" PARENT_SCOPE)
endfunction()

# Runs a program as the tests NAME-1, NAME-2 and NAME-4, on that many ranks, which it is told in
# AG_RANKS. Open MPI must be allowed to run as root, as in a container, and on fewer cores.
function(ag_test_on_ranks name target)
  set(open_mpi OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader
      OMPI_MCA_pml=ob1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  foreach(count 1 2 4)
    add_test(NAME ${name}-${count} COMMAND ${MPIEXEC_EXECUTABLE} -n ${count} $<TARGET_FILE:${target}>)
    set_tests_properties(${name}-${count} PROPERTIES TIMEOUT 300 PROCESSORS ${count}
                                                     ENVIRONMENT "AG_RANKS=${count};${open_mpi}")
  endforeach()
endfunction()

# Builds each NAME.c of the current folder, and each subfolder NAME of C files, as the program NAME
# (target KIND_NAME), and lists the names in `programs`. The subfolder `support` is no program.
function(ag_programs kind)
  file(GLOB all CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c */*.c)
  list(FILTER all EXCLUDE REGEX "^support/")
  list(TRANSFORM all REPLACE "(/.*|\\.c)$" "" OUTPUT_VARIABLE names)
  list(REMOVE_DUPLICATES names)
  foreach(name ${names})
    set(sources ${all})
    list(FILTER sources INCLUDE REGEX "^${name}(/|\\.c$)")
    ag_wanted_libraries(${sources})
    if(missing)
      ag_leave_out(${kind}_${name} "${missing}")
      list(REMOVE_ITEM names ${name})
      continue()
    endif()
    add_executable(${kind}_${name} ${sources})
    set_target_properties(${kind}_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(${kind}_${name} PRIVATE ${ARGN} ${libraries})
  endforeach()
  set(programs ${names} PARENT_SCOPE)
endfunction()
