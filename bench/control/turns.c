/* Timing in turns. The clock is read only at the two ends of a turn. */
#include "turns.h"

#include "support/timing.h"

#include <math.h>

static const double TURN_SECONDS = 0.01;

double seconds_per_call(const side *s, int64_t calls) {
    double start = seconds_now();
    for (int64_t k = 0; k < calls; k++) s->call(s->user);
    return (seconds_now() - start) / (double)calls;
}

/* This also warms the side up. */
static int64_t calls_in_a_turn(const side *s) {
    double fastest = INFINITY;
    for (int64_t calls = 1; (double)calls <= fmax(2, TURN_SECONDS / fastest); calls *= 2)
        fastest = fmin(fastest, fmax(1e-10, seconds_per_call(s, calls)));
    return (int64_t)ceil(TURN_SECONDS / fastest);
}

void take_turns(side *sides, int count, int turns, int64_t calls) {
    for (side *s = sides; s < sides + count; s++) {
        s->calls = calls ? calls : calls_in_a_turn(s);
        s->seconds = INFINITY;
    }
    for (int turn = 0; turn < turns; turn++)
        for (side *s = sides; s < sides + count; s++)
            s->seconds = fmin(s->seconds, seconds_per_call(s, s->calls));
}
