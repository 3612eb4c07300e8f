# The library and the case runner alone, for a machine that is emulated.
cmake_minimum_required(VERSION 3.25)
project(emulated_cases LANGUAGES C)

get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root} ambigrad EXCLUDE_FROM_ALL)
file(GLOB support ${root}/tests/support/*.c)
add_executable(cases ${root}/tests/cases.c ${support})
target_include_directories(cases PRIVATE ${root}/tests ${root}/src)
target_compile_definitions(cases PRIVATE WITHOUT_CRITERION PROJECT_FOLDER="${root}")
target_compile_options(cases PRIVATE -ffp-contract=off)
target_link_libraries(cases PRIVATE ambigrad::ambigrad_static json-c)
