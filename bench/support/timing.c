#include "timing.h"

#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FEWEST_CALLS = 5, MOST_CALLS = 1 << 20 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

timing measure(bool (*call)(void *user), void *user, double budget) {
    static double times[MOST_CALLS];
    double start = seconds_now();
    bool good = call(user);
    double first_call = seconds_now() - start;
    good = good && call(user);
    int count = 0;
    double deadline = seconds_now() + budget;
    while (good && count < MOST_CALLS && (count < FEWEST_CALLS || start < deadline)) {
        start = seconds_now();
        good = call(user);
        times[count++] = seconds_now() - start;
    }
    if (!good) return (timing){NAN, NAN};
    qsort(times, count, sizeof *times, ascending);
    return (timing){(times[(count - 1) / 2] + times[count / 2]) / 2, first_call};
}

int print_usage(const char *usage, bool asked) {
    fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : 2;
}

double positive_option(const char *option, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (!*end && value > 0 && isfinite(value)) return value;
    fprintf(stderr, "%s takes a positive number, not \"%s\"\n", option, text);
    exit(2);
}

void compile_pattern(regex_t *pattern, const char *text) {
    int error = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
    if (!error) return;
    char why[128];
    regerror(error, pattern, why, sizeof why);
    fprintf(stderr, "\"%s\" is no regular expression: %s\n", text, why);
    exit(2);
}

void print_error_field(const char *message) {
    json_object *text = json_object_new_string(message);
    printf(", \"error\": %s", json_object_to_json_string(text));
    json_object_put(text);
}
