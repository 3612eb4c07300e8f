/* Right derivatives raise no alarm: the reference cases, random programs and the workloads. */
#include "support/case_file.h"
#include "support/workloads.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int count[AG_SKIPPED], total;
} tally;

static ag_verdict take(tally *t, const char *name, ag_fn *f, ag_list in, ag_ints wrt, bool smooth) {
    ag_report report;
    ag_code code = ag_check(f, wrt, in, &report);
    cr_expect_eq(code, AG_OK, "%s: %s", name, report.detail);
    bool alarm = report.verdict == AG_FAILED || (smooth && report.verdict == AG_EXPLAINED);
    if (alarm || (getenv("AG_VERBOSE") && report.verdict != AG_PASSED)) {
        fprintf(stderr, "%s\n", name);
        ag_print_report(stderr, &report);
    }
    cr_expect(!alarm, "%s raised an alarm", name);
    t->count[report.verdict]++;
    t->total++;
    return report.verdict;
}

static void print_tally(const char *what, const tally *t) {
    printf("%s: %d checked, %d passed, %d explained, %d undecided, %d failed\n", what, t->total,
           t->count[AG_PASSED], t->count[AG_EXPLAINED], t->count[AG_UNDECIDED],
           t->count[AG_FAILED]);
    cr_expect_gt(t->total, 0);
}

static void conclude(const char *what, const tally *t) {
    print_tally(what, t);
    cr_expect_leq(50 * t->count[AG_UNDECIDED], t->total, "more than 2 %% are undecided");
}

static bool stops_gradient(const program *p) {
    for (int k = 0; k < p->step_count; k++)
        if (!strcmp(p->steps[k].op, "stop_gradient")) return true;
    return false;
}

/* The cases of edges.jsonl and basics.jsonl may sit on a kink, outside a domain, or in a tail
 * where no difference can see the slope. */
static void visit(reference_case *c, void *user) {
    program *p = &c->program;
    if (c->problem.text[0] || c->error || !p->wrt_count) return;
    tally *tallies = user;
    bool by_hand = strstr(c->name.text, "edges.jsonl") || strstr(c->name.text, "basics.jsonl");
    if (!by_hand && !stops_gradient(p)) {
        take(tallies, c->name.text, program_function(p), program_inputs(p), program_wrt(p), true);
        return;
    }
    ag_report report;
    cr_expect_eq(ag_check(program_function(p), program_wrt(p), program_inputs(p), &report), AG_OK);
    bool wrong = report.verdict == AG_FAILED && report.cause != AG_NOT_FINITE;
    if (wrong || (getenv("AG_VERBOSE") && report.verdict != AG_PASSED)) {
        fprintf(stderr, "%s\n", c->name.text);
        ag_print_report(stderr, &report);
    }
    cr_expect(!wrong, "%s blames a rule", c->name.text);
    tallies[1].count[report.verdict]++;
    tallies[1].total++;
}

Test(quiet, reference_cases) {
    tally tallies[2] = {0};
    for_each_case(NULL, NULL, visit, tallies);
    conclude("smooth cases", &tallies[0]);
    print_tally("other cases", &tallies[1]);
}

Test(quiet, random_programs) {
    tally t = {0};
    const char *asked = getenv("AG_PROGRAMS");
    int count = asked ? (int)strtol(asked, NULL, 10) : 200;
    for (int seed = 0; seed < count; seed++) {
        ag_ctx *ctx = ag_ctx_new(NULL);
        bool smooth = seed % 4 < 3;
        program p = random_program(
            ctx, (uint64_t)seed,
            (program_options){seed % 3 ? AG_F64 : AG_F32, 20, 0, smooth, seed % 5 == 0});
        char name[32];
        snprintf(name, sizeof name, "seed %d", seed);
        take(&t, name, program_function(&p), program_inputs(&p), program_wrt(&p), smooth);
        program_free(&p);
        ag_ctx_free(ctx);
    }
    conclude("random programs", &t);
}

/* Values then leave domains, overflow or tie, which is rightly reported. No op is wrong. */
Test(quiet, random_programs_on_inputs_from_1e_minus_8_to_1e8) {
    for (int seed = 0; seed < 300; seed++) {
        ag_ctx *ctx = ag_ctx_new(NULL);
        rng r = {(uint64_t)seed};
        program p =
            random_program(ctx, random_bits(&r), (program_options){AG_F64, 15, 0, true, false});
        for (int k = 0; k < p.wrt_count; k++) {
            ag_tensor **x = &p.inputs[p.wrt[k]];
            *x = ag_mul(*x, ag_exp10(random_tensor(&r, ctx, AG_F64, ag_shape_of(*x), -8, 8)));
        }
        ag_report report;
        cr_expect_eq(ag_check(program_function(&p), program_wrt(&p), program_inputs(&p), &report),
                     AG_OK, "seed %d: %s", seed, report.detail);
        bool fine = !report.cause || report.cause == AG_NOT_FINITE ||
                    report.cause == AG_HIDDEN_INFINITY || report.cause == AG_KINK;
        if (!fine) ag_print_report(stderr, &report);
        cr_expect(fine, "seed %d", seed);
        program_free(&p);
        ag_ctx_free(ctx);
    }
}

/* Under a sanitizer, the large size takes minutes. */
#ifdef __SANITIZE_ADDRESS__
enum { SIZES = 1 };
#else
enum { SIZES = 2 };
#endif

Test(quiet, benchmark_workloads) {
    tally t = {0};
    /* At their full size, the large ones would take a quarter of the time of all tests. */
    double large_scale = getenv("AG_EXHAUSTIVE") ? 1 : 0.125;
    for (int k = 0; k < SIZES * WORKLOAD_COUNT; k++) {
        ag_ctx *ctx = ag_ctx_new(NULL);
        bench_problem p;
        problem_init(&p, ctx, &workloads[k / SIZES], k % SIZES, k % SIZES ? large_scale : 1);
        take(&t, workloads[k / SIZES].name, p.function, problem_inputs(&p), problem_wrt(&p), true);
        ag_ctx_free(ctx);
    }
    conclude("workloads", &t);
}
