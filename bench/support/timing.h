/* Timing as python/run.py does it, and the options that the benchmarks share. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>

double seconds_now(void);

typedef struct {
    double seconds; /* the median call after warm-up */
    double first_call;
} timing;

/* Calls twice to warm up, then at least five times and for at least `budget` seconds. Gives up at
 * the first call that returns false. */
timing measure(bool (*call)(void *user), void *user, double budget);

/* Prints the text, to standard error unless it was asked for, and gives the exit status. */
int print_usage(const char *usage, bool asked);

/* Each ends the program with a message if the text is not what it should be. */
double positive_option(const char *option, const char *text);
void compile_pattern(regex_t *pattern, const char *text);

static inline bool matches(const regex_t *pattern, const char *name) {
    return regexec(pattern, name, 0, NULL, 0) == 0;
}

/* Prints `, "error": "message"`, escaped as JSON. */
void print_error_field(const char *message);

#endif
