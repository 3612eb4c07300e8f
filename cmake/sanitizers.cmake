# The builds of `make sanitize` and `make fuzz`, by clang. Sets ag_OBJECTS_options for the library's
# sets of objects. Optimising instrumented code is slow, so only what runs long is optimised.
set(AG_SANITIZE "" CACHE STRING "address (with UBSan, and ready for libFuzzer) or thread")
if(NOT AG_SANITIZE)
  return()
endif()

if(AG_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # gcc's name for it, which clang 14 does not define.
  add_compile_definitions(__SANITIZE_ADDRESS__)
  set(ag_common_options -O1 -fsanitize-coverage=inline-8bit-counters,pc-table)
  set(widest_options -O1)
  # Open MPI leaks by itself.
  find_program(MPI_C_COMPILER NAMES mpicc.mpich mpicc)
elseif(AG_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
  # LLVM's OpenMP stands in for libgomp, and tells the sanitizer of its barriers through Archer.
  add_link_options(-fopenmp -lomp)
else()
  message(FATAL_ERROR "AG_SANITIZE must be address or thread, not ${AG_SANITIZE}")
endif()
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizers} -fuse-ld=lld) # GNU ld takes a second for each program

include(CheckCSourceRuns)
check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx512vl\"); }" AG_RUNS_AVX512)
if(AG_RUNS_AVX512)
  set(ag_avx512_options ${widest_options})
else()
  set(ag_avx2_options ${widest_options})
  set(ag_avx512_options -fno-sanitize=all -g0)
endif()
