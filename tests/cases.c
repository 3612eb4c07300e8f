/* Checks each figure of each reference case by every route to it. AG_CASES names another folder of
 * cases, and AG_CASE keeps only those whose name contains it. */
#include "support/case_file.h"
#include "support/routes.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum { PLAIN, STRIDED, MAPPED_DIRECTIONS, MAPPED_ARGUMENTS, SETTING_COUNT } setting;
static const char *const setting_names[] = {"", ", strided", ", under vmap of the directions",
                                            ", under vmap of all arguments"};

typedef struct {
    figure figure;
    bool every_setting;
    const char *stages; /* see routes.h */
    const char *name;
} route;

static const route routes[] = {
    {VALUE, true, "", "value"},
    {VALUE, false, "p", "value beside a jvp"},
    {VALUE, false, "q", "value beside a vjp"},
    {JVP, true, "f", "jvp"},
    {JVP, false, "d", "jvp on duals"},
    {JVP, false, "cf", "jvp of a compiled function"},
    {JVP, false, "rt", "jvp by reverse over reverse"},
    {JVP, false, "F", "jvp from the forward Jacobian"},
    {JVP, false, "1", "jvp by Taylor mode"},
    {VJP, true, "r", "vjp"},
    {VJP, false, "b", "vjp on a tape"},
    {VJP, false, "cr", "vjp of a compiled function"},
    {VJP, false, "B", "vjp from the reverse Jacobian"},
    {HVP, true, "rf", "hvp by forward over reverse"},
    {HVP, true, "rR", "hvp by reverse over reverse"},
    {HVP, false, "fr", "hvp by reverse over forward"},
    {HVP, false, "r1", "hvp by Taylor mode over reverse"},
    {HVP, false, "h", "hvp by ag_hvp"},
    {THIRD, true, "fff", "third by nested jvp"},
    {THIRD, true, "3", "third by Taylor mode"},
};

enum { TRUE_LANE = 1, MOST_REPORTS = 3 };

static struct {
    int passed, failed;
    int reports; /* about the present case */
    phrase doing;
    atomic_llong live_bytes;
} run;

static void *allocate(size_t bytes, void *user) {
    (void)user;
    void *memory = aligned_alloc(64, bytes);
    /* All ones is NaN, so a result that reads unset memory shows. */
    if (memory) memset(memory, 0xFF, bytes), run.live_bytes += (long long)bytes;
    return memory;
}

static void release(void *memory, size_t bytes, void *user) {
    (void)user;
    run.live_bytes -= (long long)bytes;
    free(memory);
}

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];

/* Returning repeats the fault, now under the earlier action. */
static void name_the_crash(int signal_number) {
    static const char prefix[] = "\nCRASHED ";
    run.doing.text[sizeof run.doing.text - 1] = 0;
    if (write(STDOUT_FILENO, prefix, sizeof prefix - 1) > 0 &&
        write(STDOUT_FILENO, run.doing.text, strlen(run.doing.text)) > 0)
        (void)!write(STDOUT_FILENO, "\n", 1);
    sigaction(signal_number, &earlier_actions[signal_number], NULL);
}

static void report(phrase problem) {
    if (problem.text[0] && run.reports++ < MOST_REPORTS)
        printf("FAILED %s: %s\n", run.doing.text, problem.text);
}

static void check_results(const reference_case *c, const route *r, const tensors *results,
                          bool mapped) {
    ag_ctx *ctx = c->program.ctx;
    if (ag_status(ctx)) report(say("error: %s", ag_message(ctx)));
    for (int k = 0; k < results->count && !ag_status(ctx); k++) {
        ag_tensor *got = mapped ? ag_at(results->at[k], TRUE_LANE) : results->at[k];
        phrase problem = difference(got, c->expected[r->figure][k], c->rtol, c->atol);
        if (problem.text[0]) report(say("result %d, %s", k, problem.text));
    }
}

/* The other lanes hold other numbers, often outside a domain, which must not leak. */
static ag_tensor *among_other_lanes(ag_tensor *x, int axis) {
    bool floating = is_floating(ag_dtype_of(x));
    return ag_stack(AG_LIST(floating ? ag_neg(x) : x, x, ag_zeros_like(x)), axis);
}

static void check_route(reference_case *c, const route *r, setting how, bool compiled) {
    program *p = &c->program;
    run.doing = say("%s: %s%s, %s", c->name.text, r->name, setting_names[how],
                    compiled ? "compiled" : "eager");
    ag_mark mark = ag_mark_now(p->ctx);
    tensors in = joined(program_inputs(p), (ag_list){c->tangents, p->wrt_count});
    if (c->cotangent) in.at[in.count++] = c->cotangent;

    route_stage stages[MAX_STAGES];
    ag_fn *f = route_function(p, r->stages, stages);
    rng layouts = {(uint64_t)run.passed + (uint64_t)run.failed};
    int64_t axes[MAX_ARGUMENTS];
    bool mapped = how >= MAPPED_DIRECTIONS;
    for (int k = 0; k < in.count; k++) {
        bool is_mapped = how == MAPPED_ARGUMENTS || (mapped && k >= p->input_count);
        axes[k] = !is_mapped ? AG_UNMAPPED : k % 2 ? ag_rank(in.at[k]) : 0;
        if (is_mapped) in.at[k] = among_other_lanes(in.at[k], (int)axes[k]);
        if (how == STRIDED) in.at[k] = random_strides(&layouts, in.at[k]);
    }
    if (mapped) f = ag_vmap(f, (ag_ints){axes, in.count});
    if (compiled) f = ag_compile(f);

    tensors results = call_all(f, list_of(&in));
    check_results(c, r, &results, mapped);
    if (compiled && !ag_status(p->ctx)) {
        run.doing = say("%s, called again in place", run.doing.text);
        for (int k = 0; k < results.count; k++) results.at[k] = ag_full_like(results.at[k], 7);
        ag_call(f, list_of(&in), (ag_slots){results.at, results.count});
        check_results(c, r, &results, mapped);
    }
    ag_collect(mark, AG_EMPTY);
    ag_clear_error(p->ctx);
}

static ag_tensor *note_rank(int step, ag_tensor *result, void *user) {
    (void)step;
    int *highest = user;
    if (ag_rank(result) > *highest) *highest = ag_rank(result);
    return result;
}

static int highest_rank(program *p) {
    int highest = 0;
    for (int k = 0; k < p->input_count; k++) note_rank(0, p->inputs[k], &highest);
    program watched = *p;
    watched.after_step = note_rank;
    watched.user = &highest;
    ag_eval(program_function(&watched), program_inputs(p));
    ag_clear_error(p->ctx);
    return highest;
}

/* A Jacobian is real, and its product with a direction is an IEEE sum in another order. */
static bool has_jacobian(const reference_case *c, int rank) {
    if (c->atol == 0 || 2 * rank > AG_MAX_RANK) return false;
    ag_tensor *all[3 * MAX_INPUTS + 2] = {c->expected[VALUE][0], c->expected[JVP][0]};
    int count = 2;
    for (int k = 0; k < c->program.input_count; k++) all[count++] = c->program.inputs[k];
    for (int k = 0; k < c->program.wrt_count; k++) all[count++] = c->expected[VJP][k];
    for (int k = 0; k < count; k++)
        if (all[k] && (is_complex(ag_dtype_of(all[k])) ||
                       ag_item(ag_sum(ag_logical_not(ag_isfinite(all[k])), AG_ALL_AXES)) != 0))
            return false;
    return true;
}

static void check_figures(reference_case *c) {
    int rank = highest_rank(&c->program);
    bool varies = c->program.wrt_count > 0, jacobian = varies && has_jacobian(c, rank);
    for (const route *r = routes; r < routes + sizeof routes / sizeof *routes; r++) {
        if (!c->expected[r->figure][0] || (r->stages[0] && !varies)) continue;
        if (strpbrk(r->stages, "FB") && !jacobian) continue;
        for (setting how = PLAIN; how < (r->every_setting ? SETTING_COUNT : STRIDED); how++) {
            if (how == MAPPED_DIRECTIONS && r->figure == VALUE) continue;
            if (how >= MAPPED_DIRECTIONS && rank == AG_MAX_RANK) continue; /* no axis to spare */
            check_route(c, r, how, false);
            check_route(c, r, how, true);
        }
    }
}

static void check_error(reference_case *c, bool compiled) {
    program *p = &c->program;
    run.doing = say("%s: %s", c->name.text, compiled ? "compiled" : "eager");
    ag_fn *f = program_function(p);
    ag_tensor *result = ag_eval(compiled ? ag_compile(f) : f, program_inputs(p));
    bool names_op = false;
    for (int k = 0; k < p->step_count; k++)
        if (strstr(ag_message(p->ctx), p->steps[k].op)) names_op = true;
    if (result || !ag_status(p->ctx))
        report(say("got no error"));
    else if (!names_op)
        report(say("the message names no op of the program: %s", ag_message(p->ctx)));

    ag_clear_error(p->ctx);
    ag_tensor *three = ag_full(p->ctx, AG_F64, AG_SCALAR, 3);
    if (ag_item(ag_square(three)) != 9 || ag_status(p->ctx))
        report(say("the context does not work after ag_clear_error: %s", ag_message(p->ctx)));
}

static void check_case(reference_case *c, void *only) {
    if (only && !strstr(c->name.text, only)) return;
    run.reports = 0;
    run.doing = c->name;
    if (c->problem.text[0]) {
        report(c->problem);
    } else if (c->error) {
        check_error(c, false);
        check_error(c, true);
    } else {
        check_figures(c);
    }
    if (run.reports > MOST_REPORTS)
        printf("FAILED %s: %d more checks\n", c->name.text, run.reports - MOST_REPORTS);
    fflush(stdout);
    *(run.reports ? &run.failed : &run.passed) += 1;
}

static bool every_case_passes(void) {
    for (size_t k = 0; k < sizeof fatal_signals / sizeof *fatal_signals; k++)
        sigaction(fatal_signals[k], &(struct sigaction){.sa_handler = name_the_crash},
                  &earlier_actions[fatal_signals[k]]);
    printf("instruction set: %s\n", ag_instruction_set());
    ag_options options = {.allocator = {allocate, release, NULL}};
    for_each_case(getenv("AG_CASES"), &options, check_case, getenv("AG_CASE"));
    printf("cases: %d passed, %d failed\n", run.passed, run.failed);
    if (run.passed + run.failed == 0) puts("FAILED: no case was found");
    if (run.live_bytes)
        printf("FAILED: %lld bytes outlived their contexts\n", (long long)run.live_bytes);
    fflush(stdout);
    return run.passed > 0 && run.failed == 0 && run.live_bytes == 0;
}

Test(cases, every_figure_by_every_route) { cr_expect(every_case_passes(), "see the lines above"); }
