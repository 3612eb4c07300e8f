# What find_package(ambigrad) reads.
include(${CMAKE_CURRENT_LIST_DIR}/ambigradTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/mpi.cmake OPTIONAL)
