# Each tests/NAME.c is the Criterion program build/tests/NAME.
find_package(PkgConfig REQUIRED)
pkg_check_modules(TEST_LIBRARIES REQUIRED IMPORTED_TARGET criterion json-c mpfr)

file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(test_${name} ${source})
  set_target_properties(test_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src .)
  target_link_libraries(test_${name} PRIVATE ambigrad_static ag_dependencies
                                             PkgConfig::TEST_LIBRARIES)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
