# The optional library ambigrad-mpi, shared and static, if an MPI is found.
# Debian lets Open MPI take over the plain names, so MPICH's own come first.
find_program(MPI_C_COMPILER NAMES mpicc.mpich mpicc HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin NAMES_PER_DIR)
if(MPI_C_COMPILER MATCHES "mpicc\\.mpich$")
  find_program(MPIEXEC_EXECUTABLE mpiexec.mpich)
endif()
if(MPI_C_COMPILER)
  find_package(MPI COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  return()
endif()

add_library(ambigrad-mpi SHARED src/interop/mpi/mpi.c)
add_library(ambigrad-mpi_static STATIC src/interop/mpi/mpi.c)
foreach(suffix "" _static)
  ag_publish(ambigrad-mpi${suffix})
  set_target_properties(ambigrad-mpi${suffix} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # The files, and not MPI::MPI_C: a program must get the very MPI that this was built with.
  target_link_libraries(ambigrad-mpi${suffix} PUBLIC ambigrad${suffix} ${MPI_C_LIBRARIES})
  target_include_directories(ambigrad-mpi${suffix} SYSTEM PUBLIC ${MPI_C_INCLUDE_DIRS})
  # The C++ bindings of MPI 2 would need a library of their own.
  target_compile_definitions(ambigrad-mpi${suffix} INTERFACE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
endforeach()

# Runs a program as the tests NAME-1, NAME-2 and NAME-4, on that many ranks.
function(ag_test_on_ranks name target)
  foreach(count 1 2 4)
    add_test(NAME ${name}-${count} COMMAND ${MPIEXEC_EXECUTABLE} -n ${count} $<TARGET_FILE:${target}>)
    set_tests_properties(${name}-${count} PROPERTIES TIMEOUT 300 PROCESSORS ${count})
  endforeach()
endfunction()
