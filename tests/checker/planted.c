/* Faults planted in a custom rule, at a random depth of a random program, beside right rules. */
#include "support/program.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    SIGN,
    FACTOR,
    MISSING_TERM,
    SWAPPED_OPERANDS,
    RESULT_FOR_INPUT,
    FORGOTTEN_OPERAND,
    ONE_ELEMENT,
    FACTOR_IN_JVP,
    FACTOR_IN_VJP,
    FORGOTTEN_SUM,
    MEAN_FOR_SUM,
    ONE_ELEMENT_IN_VJP,
    FROZEN_SLOPE,
    FROZEN_COTANGENT,
    KIND_COUNT,
    RIGHT = KIND_COUNT
} kind;

static ag_cause cause_of(kind fault) {
    return fault <= FACTOR_IN_JVP        ? AG_WRONG_SLOPE
           : fault <= ONE_ELEMENT_IN_VJP ? AG_WRONG_TRANSPOSE
                                         : AG_WRONG_SECOND_ORDER;
}

enum { SITES = 3 };

/* The elements among which one is wrong. Under a sanitizer, the larger number takes minutes. */
#ifdef __SANITIZE_ADDRESS__
enum { MANY = 4000 };
#else
enum { MANY = 100000 };
#endif

/* One use of the rule. It adds its change since the first call, so that values stay in range. */
typedef struct {
    kind fault;
    int step;
    int64_t element;
    ag_fn *rule;
    ag_tensor *first;
} site;

/* b sin(a) + a b^2 / 4, where b is a scalar. */
static ag_tensor *body(ag_list in, void *user) {
    (void)user;
    ag_tensor *a = in.at[0], *b = in.at[1];
    return ag_add(ag_mul(b, ag_sin(a)), ag_mul(a, ag_div(ag_square(b), 4)));
}

static ag_tensor *spoil_one(ag_tensor *x, int64_t element) {
    ag_tensor *index = ag_arange(ag_context_of(x), AG_I64, 0, (double)ag_count(x), 1);
    return ag_where(ag_reshape(ag_eq(index, element), ag_shape_of(x)), ag_mul(x, 1.001), x);
}

static void slopes(const site *s, ag_list in, ag_tensor **da, ag_tensor **db) {
    ag_tensor *a = in.at[s->fault == RESULT_FOR_INPUT ? 2 : 0], *b = in.at[1];
    if (s->fault == SWAPPED_OPERANDS) a = ag_broadcast_to(b, ag_shape_of(a)), b = in.at[0];
    *da = ag_mul(b, ag_cos(a));
    *db = ag_add(ag_sin(a), ag_div(ag_mul(a, b), 2));
    if (s->fault != MISSING_TERM) *da = ag_add(*da, ag_div(ag_square(b), 4));
    if (s->fault == SIGN) *da = ag_neg(*da);
    if (s->fault == FACTOR) *da = ag_mul(*da, 1.001);
    if (s->fault == ONE_ELEMENT) *da = spoil_one(*da, s->element);
    if (s->fault == FORGOTTEN_OPERAND) *db = ag_zeros_like(*db);
    if (s->fault == FROZEN_SLOPE) *da = ag_stop_gradient(*da);
}

static ag_tensor *jvp(ag_list in, void *user) {
    const site *s = user;
    ag_tensor *da, *db;
    slopes(s, in, &da, &db);
    if (s->fault == FACTOR_IN_JVP) db = ag_mul(db, 1.001);
    return ag_add(ag_mul(da, in.at[3]), ag_mul(db, in.at[4]));
}

static void vjp(ag_list in, ag_tensor **out, void *user) {
    const site *s = user;
    ag_tensor *da, *db, *w = s->fault == FROZEN_COTANGENT ? ag_stop_gradient(in.at[3]) : in.at[3];
    slopes(s, in, &da, &db);
    out[0] = ag_mul(w, ag_conj(da));
    out[1] = ag_mul(w, ag_conj(db));
    if (s->fault != FORGOTTEN_SUM)
        out[1] = (s->fault == MEAN_FOR_SUM ? ag_mean : ag_sum)(out[1], AG_ALL_AXES);
    if (s->fault == FACTOR_IN_VJP) out[0] = ag_mul(out[0], 1.001);
    if (s->fault == ONE_ELEMENT_IN_VJP) out[0] = spoil_one(out[0], s->element);
}

static ag_tensor *second_operand(ag_tensor *a) {
    return ag_add(1.5, ag_mul(0.5, ag_tanh(ag_mean(a, AG_ALL_AXES))));
}

static ag_tensor *apply_sites(int step, ag_tensor *a, void *user) {
    for (const site *s = user; s < (site *)user + SITES; s++) {
        if (s->step != step) continue;
        ag_tensor *y = ag_eval(s->rule, AG_LIST(ag_named(a, "a"), second_operand(a)));
        a = ag_add(a, ag_mul(0.25, ag_sub(ag_named(y, "y"), s->first)));
    }
    return a;
}

typedef struct {
    ag_ctx *keeper; /* owns the copies, which must outlive the call */
    ag_tensor *result[MAX_REGISTERS];
} recording;

static ag_tensor *record(int step, ag_tensor *result, void *user) {
    recording *r = user;
    if (ag_is_tracked(result) && is_floating(ag_dtype_of(result)))
        r->result[step] =
            ag_from(r->keeper, ag_dtype_of(result), ag_shape_of(result), ag_data(result));
    return result;
}

/* Picks steps whose results vary and have at least `fewest` elements. False if there is none, or
 * if the program would be slow. */
static bool choose_sites(program *p, rng *r, int64_t fewest, site *sites) {
    recording seen = {ag_ctx_new(NULL), {0}};
    p->after_step = record, p->user = &seen;
    ag_tape *tape = ag_tape_begin(p->ctx);
    ag_tensor *in[MAX_INPUTS];
    memcpy(in, p->inputs, sizeof in);
    for (int k = 0; k < p->wrt_count; k++) in[p->wrt[k]] = ag_watch(tape, in[p->wrt[k]]);
    ag_backward(tape, ag_eval(program_function(p), (ag_list){in, p->input_count}), NULL);
    int steps[MAX_REGISTERS], count = 0;
    int64_t work = 0;
    for (int k = 0; k < p->step_count; k++) {
        work += ag_count(seen.result[k]) * (is_complex(ag_dtype_of(seen.result[k])) ? 10 : 1);
        if (ag_count(seen.result[k]) >= fewest) steps[count++] = k;
    }
    if (work > 16L * MANY) count = 0;
    for (site *s = sites; count && s < sites + SITES; s++) {
        s->step = steps[random_int(r, 0, count - 1)];
        ag_tensor *a = ag_share(p->ctx, seen.result[s->step]);
        s->element = random_int(r, 0, ag_count(a) - 1);
        s->first = body(AG_LIST(a, second_operand(a)), NULL);
        ag_rules rules = {s->fault == RIGHT ? "right" : "planted", ag_function(p->ctx, jvp, s),
                          ag_function_n(p->ctx, vjp, 2, s)};
        s->rule = ag_custom(ag_function(p->ctx, body, NULL), AG_WRT(0, 1), rules);
    }
    ag_ctx_free(seen.keeper);
    p->after_step = apply_sites, p->user = sites;
    return count;
}

/* Returns whether the fault was caught and named. */
static bool plant(kind fault, uint64_t seed, ag_dtype dtype) {
    bool large = fault == ONE_ELEMENT || fault == ONE_ELEMENT_IN_VJP;
    ag_ctx *ctx = ag_ctx_new(NULL);
    rng r = {seed};
    site sites[SITES] = {{.fault = RIGHT}, {.fault = fault}, {.fault = RIGHT}};
    program p = {0};
    do {
        program_free(&p);
        p = random_program(ctx, random_bits(&r),
                           (program_options){dtype, 20, large ? 5 * MANY / 4 : 0, true, false});
    } while (!ag_status(ctx) && !choose_sites(&p, &r, large ? MANY : 2, sites));
    ag_report report;
    ag_check(program_function(&p), program_wrt(&p), program_inputs(&p), &report);
    bool named = report.verdict == AG_FAILED && report.cause == cause_of(fault) &&
                 !strcmp(report.op.name, "planted") && !strcmp(report.op.result, "y");
    if (large) named = named && report.op.entry.input.index == sites[1].element;
    if (large) named = named && report.op.entry.output.index == sites[1].element;
    if (!named) ag_print_report(stderr, &report);
    cr_expect(named, "kind %d, seed %d, %s", fault, (int)seed, dtype_name(dtype));
    program_free(&p);
    ag_ctx_free(ctx);
    return named;
}

Test(planted, each_fault_is_caught_and_its_rule_is_named) {
    const char *asked = getenv("AG_PROGRAMS");
    int repeats = asked ? (int)strtol(asked, NULL, 10) : 12, planted = 0, named = 0;
    for (kind fault = 0; fault < KIND_COUNT; fault++) {
        bool large = fault == ONE_ELEMENT || fault == ONE_ELEMENT_IN_VJP;
        for (int k = 0; k < (large ? 2 : repeats); k++, planted++)
            named += plant(fault, 1000 * (uint64_t)fault + k, k % 3 == 1 ? AG_F32 : AG_F64);
    }
    printf("planted faults: %d of %d kinds, %d caught and named\n", planted, KIND_COUNT, named);
}
