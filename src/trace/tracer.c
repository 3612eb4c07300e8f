/* The ops of ag_traced, which append to the trace that is open on their thread. They compute
 * nothing. Values are worked out only when the body asks for one, which is mostly at a branch, so
 * code without branches is traced even where its inputs have none, as in the step of a scan. */
#include "batch/vmap.h"
#include "ir/hash.h"
#include "plan/graph.h"
#include "scalar/body.h"
#include "trace/trace.h"

#include <math.h>

/* After so many branches on made-up values, a loop is taken to be one that they will never end. */
#define MOST_GUESSES (1 << 16)

typedef struct {
    ag_ctx *ctx;
    ag_trace *trace;
    ag_list in;
    uint32_t serial;
    AG_GROWING(double) value; /* of the first nodes */
    bool guessed;             /* the values of the inputs are made up */
    uint64_t branches;
    ag_traced last_mask;                         /* of the last branch */
    int64_t before_last_guard, after_last_guard; /* counts of nodes */
    const char *refusal; /* the first; it becomes an error when the body has returned */
} tracer;

static __thread tracer *open_tracer __attribute__((tls_model("initial-exec")));
static atomic_uint serials;

/* Where an op on a scalar of a trace that is not open on its thread leaves that trace's serial. */
enum { STRAY_SLOTS = 64 };
static atomic_uint strayed[STRAY_SLOTS];

static const char stray_use[] = "the body uses a varying value on another thread, inside another "
                                "traced function, or from an earlier run";

static void refuse(tracer *t, const char *why) {
    if (t && !t->refusal) t->refusal = why;
}

/* The open tracer, if `x`, which varies, belongs to it. */
static inline tracer *tracer_of(ag_traced x) {
    tracer *t = open_tracer;
    if (t && x.trace == t->serial) return t;
    atomic_store(&strayed[x.trace % STRAY_SLOTS], x.trace);
    refuse(t, stray_use);
    return NULL;
}

static inline ag_term term_of(tracer *t, ag_traced x) {
    return x.node ? (ag_term)x.node - 1 : ag_add_constant(t->ctx, t->trace, x.value);
}

static inline ag_traced append(tracer *t, ag_node node) {
    if (t->trace->node.count == AG_MOST_NODES)
        ag_error(t->ctx, AG_ERROR_LIMIT, "traced_function", AG_EMPTY,
                 "the body runs past the limit of 2^27 steps; use ag_scan for so long a loop");
    ag_term made = t->ctx->status ? 0 : ag_add_node(t->ctx, t->trace, node);
    return (ag_traced){NAN, (uint32_t)made + 1, t->serial};
}

static ag_traced operate(ag_operation op, ag_traced a, ag_traced b, ag_traced c) {
    ag_traced x[] = {a, b, c};
    tracer *t = NULL;
    for (int k = 0; k < 3; k++)
        if (x[k].node && !(t = tracer_of(x[k]))) return x[k];
    if (!t)
        return ag_traced_lift(ag_operations[op].on_numbers((double[]){a.value, b.value, c.value}));
    ag_node node = {op, .operand = {0}};
    for (int k = 0; k < ag_arity(op) && !t->ctx->status; k++) node.operand[k] = term_of(t, x[k]);
    return append(t, node);
}

static const ag_traced none;

#define OF_ONE(name, ...)                                                                          \
    ag_traced ag_traced_##name(ag_traced x) { return operate(AG_DO_##name, x, none, none); }
#define OF_TWO(name, ...)                                                                          \
    ag_traced ag_traced_##name(ag_traced a, ag_traced b) {                                         \
        return operate(AG_DO_##name, a, b, none);                                                  \
    }
#define WITH_PARAMETER(name, ...)                                                                  \
    ag_traced ag_traced_##name(ag_traced x, ag_traced alpha) {                                     \
        if (alpha.node) refuse(open_tracer, "the parameter of ag_" #name " must not vary");        \
        return operate(AG_DO_##name, x, alpha, none);                                              \
    }
AG_OPERATIONS_OF_ONE(OF_ONE)
AG_ARITHMETIC_OF_TWO(OF_TWO)
AG_BINARY_TESTS_(OF_TWO)
AG_PARAMETRIC_OPS(WITH_PARAMETER)

ag_traced ag_traced_betainc(ag_traced a, ag_traced b, ag_traced x) {
    return operate(AG_DO_betainc, a, b, x);
}

ag_traced ag_traced_where(ag_traced mask, ag_traced a, ag_traced b) {
    if (mask.node) return operate(AG_DO_where, mask, a, b);
    return mask.value != 0 ? a : b;
}

/* The plain tensor that an input is or will be, after the axes of any batches. NULL if unknown. */
static const ag_tensor *plain_value_of(ag_tensor *x) {
    while (x->value && (!x->level->kind->hides_value || ag_is_batch(x->level))) x = x->value;
    const ag_tensor *plain = ag_present_value(x);
    return plain && plain->count ? plain : NULL;
}

/* Under vmap the first lane decides, and the guards check the others. */
static void read_inputs(tracer *t) {
    size_t height = t->ctx->height;
    for (int k = 0; k < t->in.count && !t->ctx->status; k++) {
        int64_t count = t->in.at[k]->count;
        const ag_tensor *x = count ? plain_value_of(t->in.at[k]) : NULL;
        t->guessed |= count && !x;
        for (int64_t j = 0; j < count && !t->ctx->status; j++)
            (void)AG_PUSH(t->ctx, t->value,
                          x ? ((const double *)x->data)[j * x->stride[x->rank - 1]]
                            : 0.5 + 0.25 * sin((double)t->value.count));
    }
    ag_unwind(t->ctx, height, AG_EMPTY);
}

/* 0 after an error. */
static double value_of(tracer *t, ag_traced x) {
    AG_HOLD_OR_RETURN(t->ctx, 0);
    const ag_trace *trace = t->trace;
    if (!t->value.count) read_inputs(t);
    while (t->value.count < x.node && !t->ctx->status) {
        const ag_node *node = &trace->node.at[t->value.count];
        double operand[3] = {0};
        for (int k = 0; k < ag_arity(node->op); k++) {
            ag_term term = node->operand[k];
            operand[k] = term < 0 ? trace->constant.at[~term] : t->value.at[term];
        }
        (void)AG_PUSH(t->ctx, t->value,
                      node->op == AG_DO_GUARD ? 1 : ag_operations[node->op].on_numbers(operand));
    }
    return t->ctx->status ? 0 : t->value.at[x.node - 1];
}

double ag_traced_item(ag_traced x) {
    tracer *t = x.node ? tracer_of(x) : NULL;
    if (!t) return x.node ? 0 : x.value;
    refuse(t, "ag_item, or a conversion to a C number, reads a value that varies, which the trace "
              "would freeze; use ag_where or a comparison, or else ag_scalar_function");
    /* The body goes on, and may index an array by it. */
    return value_of(t, x);
}

/* A trace that is already lost only has to end, and by chance any loop does. */
static bool toss_coin(void) {
    static __thread uint64_t tosses;
    return ag_hash_word(ag_hash_word(0, ++tosses), 0) >> 63;
}

bool ag_traced_branch(ag_traced mask) {
    tracer *t = mask.node ? tracer_of(mask) : open_tracer;
    if (t) t->branches++, t->last_mask = mask;
    if (!mask.node) return mask.value != 0;
    if (!t) return toss_coin();
    bool holds = value_of(t, mask) != 0;
    if (t->ctx->status || (t->guessed && t->trace->guards > MOST_GUESSES)) holds = toss_coin();
    t->before_last_guard = t->trace->node.count;
    operate(AG_DO_GUARD, holds ? mask : ag_traced_logical_not(mask), none, none);
    t->after_last_guard = t->trace->node.count;
    t->trace->guards++;
    return holds;
}

uint64_t ag_traced_branches_(void) { return open_tracer ? open_tracer->branches : 0; }

ag_traced ag_traced_take_back_(uint64_t branches_before, bool truth) {
    tracer *t = open_tracer;
    if (!t || t->branches == branches_before || !t->last_mask.node ||
        t->trace->node.count != t->after_last_guard)
        return ag_traced_lift(truth);
    t->trace->node.count = t->before_last_guard;
    t->trace->guards--;
    ag_traced mask = t->last_mask;
    t->last_mask = none;
    return mask;
}

static ag_traced *traced_inputs(tracer *t) {
    int64_t count = 0;
    for (int k = 0; k < t->in.count; k++) count += t->in.at[k]->count;
    ag_traced *x = ag_scratch(t->ctx, sizeof *x * (size_t)count), *next = x;
    for (int k = 0; x && k < t->in.count; k++)
        for (int32_t j = 0; j < t->in.at[k]->count; j++)
            *next++ = append(t, (ag_node){AG_DO_READ, .operand = {k, j, 0}});
    return x;
}

static void run_body(tracer *t, ag_traced_body body, int64_t results, void *user) {
    ag_ctx *ctx = t->ctx;
    ag_traced *x = traced_inputs(t), *y = ag_scratch(ctx, sizeof *y * (size_t)results);
    if (ctx->status) return;
    tracer *outer = open_tracer;
    open_tracer = t;
    AG_CALL_BODY(ctx, "traced_function", body.name, body.run(x, y, user));
    for (int64_t k = 0; k < results && !ctx->status; k++)
        if (!y[k].node || tracer_of(y[k])) (void)AG_PUSH(ctx, t->trace->result, term_of(t, y[k]));
    open_tracer = outer;
    ag_notice_intrusion(ctx);
    if (atomic_load(&strayed[t->serial % STRAY_SLOTS]) == t->serial) refuse(t, stray_use);
}

ag_trace *ag_trace_body(ag_ctx *ctx, ag_traced_body body, ag_list in, int64_t results, void *user,
                        bool *guessed) {
    tracer t = {ctx, ag_trace_new(ctx, in.count), in, .serial = 0};
    if (!t.trace) return NULL;
    while (!t.serial) t.serial = atomic_fetch_add(&serials, 1);
    size_t height = ctx->height;
    run_body(&t, body, results, user);
    ag_release(ctx, t.value.at);
    ag_unwind(ctx, height, AG_EMPTY);
    *guessed = t.guessed && t.trace->guards;
    if (*guessed && ctx->status == AG_ERROR_EXTERNAL) ag_forgive(ctx);
    if (t.refusal && !*guessed)
        ag_error(ctx, AG_ERROR_STATE, "traced_function", AG_EMPTY, "\"%.64s\": %s",
                 body.name ? body.name : "body", t.refusal);
    return ctx->status ? NULL : t.trace;
}
