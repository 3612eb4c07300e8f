# A user's project: the quickstart as C and as C++, shared and static. It finds an installed
# ambigrad or, given GIT_URL and GIT_TAG, fetches it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ambigrad GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(ambigrad)
else()
  find_package(ambigrad 0.1 REQUIRED)
endif()

foreach(language c cpp)
  foreach(library ambigrad ambigrad_static)
    add_executable(quickstart-${language}-${library} quickstart.${language})
    target_link_libraries(quickstart-${language}-${library} PRIVATE ambigrad::${library})
  endforeach()
endforeach()

add_executable(numbers numbers.cpp)
target_link_libraries(numbers PRIVATE ambigrad::ambigrad)

add_executable(arithmetic arithmetic.cpp)
target_link_libraries(arithmetic PRIVATE ambigrad::ambigrad)

if(TARGET ambigrad::ambigrad-mpi)
  foreach(library ambigrad-mpi ambigrad-mpi_static)
    add_executable(regression-${library} mpi_regression.c)
    target_link_libraries(regression-${library} PRIVATE ambigrad::${library})
  endforeach()
endif()
