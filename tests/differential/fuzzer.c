/* Random programs give the same results eagerly, in the interpreter, as machine code and as
 * exported C, and stay inside their memory. docs/testing.md says how to run more of them. */
#include "fences.h"
#include "support/fuzz.h"
#include "verdict.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <omp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_RUNS = 60, MOST_FAILURES = 5 };

/* What a crash prints. */
static char running[1 << 14];

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};
static struct sigaction usual_action[NSIG];

/* On its return the signal comes again, to a sanitizer or to Criterion. */
static void report_crash(int number) {
    if (write(STDERR_FILENO, running, strlen(running)) < 0) _exit(EXIT_FAILURE);
    sigaction(number, &usual_action[number], NULL);
}

static void note_running(uint64_t seed, const trial *t) {
    FILE *stream = fmemopen(running, sizeof running - 1, "w");
    REQUIRE(stream, "no memory");
    fprintf(stream, "The fuzzer has crashed at seed %" PRIu64 ".\n", seed);
    if (t) trial_print(stream, t);
    fclose(stream);
}

static verdict judge_seed(uint64_t seed, int most_steps) {
    note_running(seed, NULL);
    trial *t = trial_new(seed, most_steps);
    note_running(seed, t);
    verdict v = judge(t);
    if (v.fault.text[0]) trial_print(stderr, t), fprintf(stderr, "%s\n\n", v.fault.text);
    trial_free(t);
    return v;
}

static void print_shortest_failure(uint64_t seed) {
    fputs("The shortest beginning of that program which fails:\n", stderr);
    for (int steps = 1; steps < ALL_STEPS && !judge_seed(seed, steps).fault.text[0];) steps++;
}

static uint64_t setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

Test(fuzzer, all_back_ends_agree_on_random_programs) {
    for (size_t k = 0; k < sizeof crashes / sizeof *crashes; k++)
        sigaction(crashes[k], &(struct sigaction){.sa_handler = report_crash},
                  &usual_action[crashes[k]]);
    uint64_t first = setting("AG_FUZZ_SEED"), seconds = setting("AG_FUZZ_SECONDS");
    double end = omp_get_wtime() + (double)seconds;
    long runs = 0, excused = 0, failures = 0;
    for (; failures < MOST_FAILURES &&
           (seconds ? omp_get_wtime() < end : runs < seeded_runs(USUAL_RUNS));
         runs++) {
        verdict v = judge_seed(first + runs, ALL_STEPS);
        excused += v.excused;
        if (!v.fault.text[0]) continue;
        print_shortest_failure(first + runs);
        cr_expect_fail("seed %" PRIu64 ": %s", first + runs, v.fault.text);
        failures++;
    }
    if (seconds)
        fprintf(stderr, "%ld programs from seed %" PRIu64 ", %ld with an excused element.\n", runs,
                first, excused);
    if (runs < USUAL_RUNS || getenv("AG_FUZZ_SIZE")) return;
    cr_expect_lt(excused, runs / 5);
    cr_expect(fenced_so_far.buffers && fenced_so_far.threaded_loops &&
              fenced_so_far.steps_on_slabs);
    if (strcmp(ag_instruction_set(), "portable") != 0)
        cr_expect(fenced_so_far.unrolled_plans && fenced_so_far.machine_loops);
}
