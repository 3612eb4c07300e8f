# Each tests/NAME.c is the Criterion program build/tests/NAME. All may use support/, and the
# benchmark's workloads.
pkg_check_modules(TEST_LIBRARIES REQUIRED IMPORTED_TARGET criterion>=2.4 mpfr>=4.0)
pkg_check_modules(JSON REQUIRED IMPORTED_TARGET json-c)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_support PUBLIC PROJECT_FOLDER="${PROJECT_SOURCE_DIR}"
                                               BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC ambigrad_static ag_dependencies PkgConfig::JSON
                                          ${CMAKE_DL_LIBS})
# Random inputs must have the same bits on every machine.
target_compile_options(test_support PRIVATE -ffp-contract=off)

ag_programs(test bench_support test_support PkgConfig::TEST_LIBRARIES)

# These run once for each instruction set, and report a skip for one that the machine lacks.
set(per_instruction_set cases accuracy axes functions products linear_algebra decompositions fourier networks windows scalar_functions address_space native unrolling programs)
# Under a sanitizer these take minutes, so they run once, on the set that AG_ISA names.
if(AG_SANITIZE)
  list(REMOVE_ITEM per_instruction_set cases accuracy functions networks)
endif()
set(instruction_sets portable)
foreach(isa avx2 avx512)
  if(TARGET ag_${isa})
    list(APPEND instruction_sets ${isa})
  endif()
endforeach()
function(ag_test_on_instruction_set name isa)
  add_test(NAME ${name} COMMAND test_on_instruction_set ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT AG_ISA=${isa} SKIP_RETURN_CODE 77)
endfunction()

# The harness itself: a leftover error must fail a test, and a missing instruction set skip it.
list(REMOVE_ITEM programs on_instruction_set planted_error)
add_test(NAME harness-leftover_error COMMAND test_planted_error)
set_tests_properties(harness-leftover_error PROPERTIES PASS_REGULAR_EXPRESSION
                     "left an error: ag_fail: planted.*Passing: 1 . Failing: 1")
add_test(NAME harness-missing_instruction_set
         COMMAND sh -c "AG_ISA=absent $<TARGET_FILE:test_on_instruction_set> true; test $? = 77")

# `make test-huge` runs the one, and a sanitizer aborts when the other limits its mappings.
list(REMOVE_ITEM programs huge)
if(AG_SANITIZE)
  list(REMOVE_ITEM programs address_space)
endif()

# The decoders that judge the back end's encodings.
find_program(AG_X86_OBJDUMP x86_64-linux-gnu-objdump)
find_program(AG_AARCH64_OBJDUMP aarch64-linux-gnu-objdump)
target_compile_definitions(test_encodings PRIVATE X86_OBJDUMP="${AG_X86_OBJDUMP}"
                                                  AARCH64_OBJDUMP="${AG_AARCH64_OBJDUMP}")
if(NOT AG_X86_OBJDUMP OR NOT AG_AARCH64_OBJDUMP)
  ag_leave_out(test_encodings "objdump for x86-64 and for AArch64")
  list(REMOVE_ITEM programs encodings)
endif()

# The tests of exported C compile it.
find_program(AG_TCC tcc)
find_program(AG_GCC gcc)
find_program(AG_CLANG clang)
if(NOT AG_TCC OR NOT AG_GCC OR NOT AG_CLANG OR CMAKE_CROSSCOMPILING)
  ag_leave_out(test_export "tcc, gcc and clang")
  list(REMOVE_ITEM programs export)
endif()
if(NOT AG_TCC OR CMAKE_CROSSCOMPILING)
  ag_leave_out(test_differential "tcc")
  list(REMOVE_ITEM programs differential)
endif()
# tcc's libraries ask for an executable stack. From 2.41, glibc loads them only if there is one.
foreach(name export differential)
  target_link_options(test_${name} PRIVATE LINKER:-z,execstack)
endforeach()

# Through these calls, differential/fences.c moves a plan's inner memory against guard pages.
foreach(name ag_place_buffers ag_plan_run ag_plan_run_steps ag_run_step ag_loop_run
             ag_run_unrolled ag_run_recurrence)
  target_link_options(test_differential PRIVATE LINKER:--wrap=${name})
endforeach()

foreach(name ${programs})
  if(name IN_LIST per_instruction_set)
    foreach(isa ${instruction_sets})
      ag_test_on_instruction_set(${name}-${isa} ${isa} $<TARGET_FILE:test_${name}>)
    endforeach()
    add_dependencies(test_${name} test_on_instruction_set)
  elseif(name STREQUAL "ranks")
    ag_test_on_ranks(${name} test_${name})
    add_test(NAME harness-lone_rank COMMAND ${MPIEXEC_EXECUTABLE} -n 1 $<TARGET_FILE:test_ranks>)
    get_test_property(ranks-2 ENVIRONMENT for_two)
    set_tests_properties(harness-lone_rank PROPERTIES ENVIRONMENT "${for_two}"
                         PASS_REGULAR_EXPRESSION "FAILED on rank 0: the ranks do not see each other")
  else()
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endforeach()

add_test(NAME cases-interpreter COMMAND test_cases)
set_tests_properties(cases-interpreter PROPERTIES ENVIRONMENT AG_BACKEND=interpreter)

set(comma_locale ${PROJECT_BINARY_DIR}/locales/comma)
add_custom_command(OUTPUT ${comma_locale}/LC_NUMERIC
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${comma_locale}
                   COMMAND localedef --inputfile de_DE --charmap ISO-8859-1 ${comma_locale})
target_sources(test_comma_locale PRIVATE ${comma_locale}/LC_NUMERIC)

# A folder with a seeded.c is also the program fuzz_NAME, in which libFuzzer takes that file's place.
if(AG_SANITIZE STREQUAL "address")
  foreach(name formula_texts misuse npy_files safetensors_files)
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
    list(FILTER sources EXCLUDE REGEX "/seeded\\.c$")
    add_executable(fuzz_${name} ${sources})
    target_link_libraries(fuzz_${name} PRIVATE test_support -fsanitize=fuzzer)
  endforeach()
endif()

add_test(NAME example-train_gpt COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/resume_training.sh
         $<TARGET_FILE:example_train_gpt> ${PROJECT_SOURCE_DIR}/LICENSE)

add_test(NAME run_paths COMMAND ${PROJECT_SOURCE_DIR}/tools/run_paths.sh $<TARGET_FILE:ambigrad>
                                $<TARGET_FILE:example_npy_copy> $<TARGET_FILE:test_cases>)

add_dependencies(test_gradbench bench_gradbench)
if(TARGET example_fit_nist)
  add_dependencies(test_nist example_fit_nist)
endif()

foreach(setting OMP_THREAD_LIMIT=1 OMP_DYNAMIC=true)
  add_test(NAME libraries_and_threads-${setting} COMMAND test_libraries_and_threads)
  set_tests_properties(libraries_and_threads-${setting} PROPERTIES ENVIRONMENT ${setting})
endforeach()
# Real products go to the libraries only beside the portable kernels.
set_property(TEST libraries_and_threads-OMP_THREAD_LIMIT=1 APPEND PROPERTY ENVIRONMENT AG_ISA=portable)

# The C++ compiler knows nothing of a cross-build, or of the C compiler's sanitizers.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER AND NOT CMAKE_CROSSCOMPILING AND NOT AG_SANITIZE)
  enable_language(CXX)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -Wall -Wextra -Wshadow)
  set(cxx_tests operators cxx_lists standard_library traced_cxx)
  find_package(Eigen3 3.4 QUIET NO_MODULE)
  if(Eigen3_FOUND)
    list(APPEND cxx_tests eigen)
  else()
    ag_leave_out(test_eigen "Eigen 3.4")
  endif()
  foreach(name ${cxx_tests})
    add_executable(test_${name} ${name}.cpp)
    set_target_properties(test_${name} PROPERTIES OUTPUT_NAME ${name} CXX_STANDARD 11)
    target_link_libraries(test_${name} PRIVATE ambigrad PkgConfig::TEST_LIBRARIES)
    add_test(NAME ${name} COMMAND test_${name})
  endforeach()
  if(Eigen3_FOUND)
    target_link_libraries(test_eigen PRIVATE Eigen3::Eigen)
    # Optimising Eigen's templates for three types would take minutes.
    target_compile_options(test_eigen PRIVATE -O0 -g0)
  endif()
  add_test(NAME compiler_flags COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compiler_flags.sh
           ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} $<TARGET_FILE:ambigrad>)
else()
  ag_leave_out(test_operators "a C++ compiler, and a native build without sanitizers")
endif()

# Python cannot load a library that was built with a sanitizer.
function(ag_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(AG_PYTHON python3 VALIDATOR ag_has_numpy)
if(AG_PYTHON AND NOT AG_SANITIZE)
  add_test(NAME numpy_exchange COMMAND ${AG_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/numpy_exchange.py
                                       $<TARGET_FILE:example_npy_copy> $<TARGET_FILE:ambigrad>)
  add_test(NAME example-from_python COMMAND ${AG_PYTHON} -B
           ${PROJECT_SOURCE_DIR}/examples/from_python.py $<TARGET_FILE:ambigrad>)
else()
  ag_leave_out("the tests against NumPy" "python3 with numpy, and a build without sanitizers")
endif()

# What `make coverage` runs: all but the tests of the examples and of the benchmarks.
get_directory_property(library_tests BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM library_tests test_gradbench test_nist test_huge)
add_custom_target(library_tests)
add_dependencies(library_tests ${library_tests} example_npy_copy)
