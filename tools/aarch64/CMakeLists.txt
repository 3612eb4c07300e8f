# The library and a few of its tests, for a machine that is emulated.
cmake_minimum_required(VERSION 3.25)
project(emulated_tests LANGUAGES C)

get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root} ambigrad EXCLUDE_FROM_ALL)
file(GLOB support CONFIGURE_DEPENDS ${root}/tests/support/*.c)
list(FILTER support EXCLUDE REGEX "/exported\\.c$")
add_library(support STATIC criterion/runner.c ${support})
target_include_directories(support PUBLIC . ${root}/tests ${root}/src)
target_compile_definitions(support PUBLIC PROJECT_FOLDER="${root}")
target_compile_options(support PUBLIC -ffp-contract=off)
target_link_libraries(support PUBLIC ambigrad::ambigrad_static json-c m)

foreach(name cases native programs)
  file(GLOB sources CONFIGURE_DEPENDS ${root}/tests/${name}.c ${root}/tests/${name}/*.c)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE support)
endforeach()
