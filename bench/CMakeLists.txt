# Each bench/NAME.c, or folder of C files, is the program build/bench/NAME. All may use support/.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(bench_support STATIC ${support_sources})
target_include_directories(bench_support PUBLIC .)
target_link_libraries(bench_support PUBLIC test_support)

ag_programs(bench bench_support)

# Scalar code is inlined into its user, and GradBench builds its C++ tools for the machine too.
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native AG_HAS_MARCH_NATIVE)
target_compile_options(bench_gradbench PRIVATE -fno-math-errno
                                               $<$<BOOL:${AG_HAS_MARCH_NATIVE}>:-march=native>)
