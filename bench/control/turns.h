/* Timing calls that are too short for a clock, on sides that take turns so that a noisy machine
 * slows each of them alike. */
#ifndef BENCH_CONTROL_TURNS_H
#define BENCH_CONTROL_TURNS_H

#include <stdint.h>

typedef struct {
    const char *name;
    void (*call)(void *user);
    void *user;
    int64_t calls;  /* in each turn */
    double seconds; /* of a call, in the best turn */
} side;

/* The mean time of that many calls in a row. */
double seconds_per_call(const side *s, int64_t calls);

/* Gives each side that many turns, and sets its `calls` and `seconds`. The turns are equally long,
 * unless `calls` is not 0 and says how many calls make one. */
void take_turns(side *sides, int count, int turns, int64_t calls);

#endif
