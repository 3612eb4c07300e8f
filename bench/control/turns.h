/* Timing calls that are too short for a clock, on sides that take turns so that a noisy machine
 * slows each of them alike. */
#ifndef BENCH_CONTROL_TURNS_H
#define BENCH_CONTROL_TURNS_H

#include <stdint.h>

typedef struct {
    void (*call)(void *user);
    void *user;
    int64_t calls;  /* in each turn; if 0, take_turns() finds how many fill one */
    double seconds; /* of a call, in the best turn */
} side;

/* The mean time of that many calls in a row. */
double seconds_per_call(const side *s, int64_t calls);

/* Gives each side that many turns of equal length, and sets its `seconds`. */
void take_turns(side *sides, int count, int turns);

#endif
