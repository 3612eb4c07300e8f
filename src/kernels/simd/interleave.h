/* Include this first. On x86, gcc otherwise emits the vectors of an unrolled loop one after the
 * other, too far apart for the processor to overlap: gelu and mish with their slopes take 20 %
 * longer on Zen 3. */
#if !defined(__clang__) && defined(__OPTIMIZE__)
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off", "no-math-errno")
#endif
