cmake_minimum_required(VERSION 3.21)
project(ambigrad VERSION 0.1.0 DESCRIPTION "Automatic differentiation for C" LANGUAGES C)

option(AG_DEVELOPER "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes)

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

if(AG_DEVELOPER)
  enable_testing()
  find_package(PkgConfig REQUIRED)
  include(cmake/programs.cmake)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
  include(cmake/listings.cmake)
endif()
