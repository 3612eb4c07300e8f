# The targets ambigrad::ambigrad-mpi and ambigrad::ambigrad-mpi_static, if an MPI is found. They
# have no code, and only join the library to that MPI. This file is also installed, and then finds
# the MPI of the project that uses ambigrad.

# Left to itself, CMake would pair a chosen mpicc.mpich with the mpiexec of another MPI.
if(MPI_C_COMPILER MATCHES "^(.*)mpicc([^/]*)$")
  find_program(MPIEXEC_EXECUTABLE mpiexec${CMAKE_MATCH_2} HINTS ${CMAKE_MATCH_1})
endif()

if(CMAKE_C_COMPILER_LOADED)
  set(ag_mpi_language C)
else()
  set(ag_mpi_language CXX)
endif()
find_package(MPI 3.0 QUIET COMPONENTS ${ag_mpi_language})

if(MPI_FOUND AND NOT TARGET ambigrad::ambigrad-mpi)
  foreach(ag_suffix "" _static)
    add_library(ambigrad::ambigrad-mpi${ag_suffix} INTERFACE IMPORTED GLOBAL)
    target_link_libraries(ambigrad::ambigrad-mpi${ag_suffix}
                          INTERFACE ambigrad::ambigrad${ag_suffix} MPI::MPI_${ag_mpi_language})
    # The C++ bindings of MPI 2 would need a library of their own.
    target_compile_definitions(ambigrad::ambigrad-mpi${ag_suffix}
                               INTERFACE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
  endforeach()
endif()
