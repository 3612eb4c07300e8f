# Each bench/NAME.c, or folder of C files, is the program build/bench/NAME. All may use support/.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(bench_support STATIC ${support_sources})
target_include_directories(bench_support PUBLIC .)
target_link_libraries(bench_support PUBLIC test_support)

ag_programs(bench bench_support)

if(TARGET bench_statistics)
  target_sources(bench_statistics PRIVATE control/turns.c)
  target_link_libraries(bench_statistics PRIVATE ${CMAKE_DL_LIBS})
endif()

# Scalar code is inlined into its user, and GradBench builds its C++ tools for the machine too.
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native AG_HAS_MARCH_NATIVE)
set(native $<$<BOOL:${AG_HAS_MARCH_NATIVE}>:-march=native>)
target_compile_options(bench_gradbench PRIVATE -fno-math-errno ${native})
target_compile_options(bench_choosing PRIVATE -fno-math-errno ${native})

# It passes functions that must be inlined by their address, which gcc 14 cannot follow at -Og.
if(CMAKE_C_FLAGS MATCHES "-Og")
  set_property(SOURCE gradbench/particle.c PROPERTY COMPILE_OPTIONS -O1)
endif()

# The peers that are written by hand. Compilers may prefer 256 bits even where there are 512.
check_c_compiler_flag(-mprefer-vector-width=512 AG_HAS_VECTOR_WIDTH)
set(widest $<$<BOOL:${AG_HAS_VECTOR_WIDTH}>:-mprefer-vector-width=512>)
set_property(SOURCE control/manual.c PROPERTY COMPILE_OPTIONS -O3 ${native})
set_property(SOURCE networks/wave_by_hand.c PROPERTY COMPILE_OPTIONS -O3 ${native} ${widest})
set_property(SOURCE control/heston.c control/libor.c PROPERTY COMPILE_OPTIONS -O2 ${native})
set_property(SOURCE control/fused.c PROPERTY COMPILE_OPTIONS -O3 ${native} ${widest}
                                             -fno-math-errno -fopenmp-simd)
target_link_libraries(bench_control PRIVATE ${CMAKE_DL_LIBS})

if(TARGET bench_sparse_models)
  target_sources(bench_sparse_models PRIVATE control/generated.c control/turns.c)
  target_link_libraries(bench_sparse_models PRIVATE ${CMAKE_DL_LIBS})
endif()

file(GLOB control_sources CONFIGURE_DEPENDS control/*.c)
list(FILTER control_sources EXCLUDE REGEX "/(main|sides)\\.c$")
target_sources(bench_export PRIVATE ${control_sources} sparse_models/power_flow.c)

# Its scalar code gets the flags that its peer does.
target_sources(bench_stiff PRIVATE control/turns.c)
target_compile_options(bench_stiff PRIVATE -fno-math-errno ${native})
target_link_libraries(bench_stiff PRIVATE ${CMAKE_DL_LIBS})
