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

/* The bits of a scalar that varies: those of a NaN that arithmetic never gives, then the serial of
 * its trace, and then its node. */
enum { NODE_BITS = 27, SERIAL_BITS = 22 };
#define VARYING 0x7FFC000000000000U
_Static_assert(AG_MOST_NODES <= 1 << NODE_BITS, "each node has a number");

static inline bool varies(double x) {
    return ((uint64_t)ag_word_of(x) ^ VARYING) >> (NODE_BITS + SERIAL_BITS) == 0;
}
static inline ag_term node_of(double x) {
    return (ag_term)(ag_word_of(x) & ((1 << NODE_BITS) - 1));
}
static inline uint32_t serial_of(double x) {
    return (uint32_t)(ag_word_of(x) >> NODE_BITS) % (1U << SERIAL_BITS);
}

bool ag_traced_varies(ag_traced x) { return varies(x.value); }

typedef struct {
    ag_ctx *ctx;
    ag_trace *trace;
    ag_list in;
    uint32_t serial;
    AG_GROWING(double) value; /* of the first nodes */
    bool guessed;             /* the values of the inputs are made up */
    uint64_t branches;
    double last_mask;                            /* of the last branch */
    int64_t before_last_guard, after_last_guard; /* counts of nodes */
    const char *refusal; /* the first; it becomes an error when the body has returned */
} tracer;

static AG_THREAD_LOCAL_ tracer *open_tracer;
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
static inline tracer *tracer_of(double x) {
    tracer *t = open_tracer;
    if (t && serial_of(x) == t->serial && node_of(x) < t->trace->node.count) return t;
    atomic_store(&strayed[serial_of(x) % STRAY_SLOTS], serial_of(x));
    refuse(t, stray_use);
    return NULL;
}

static inline ag_term term_of(tracer *t, double x) {
    return varies(x) ? node_of(x) : ag_add_constant(t->ctx, t->trace, x);
}

static inline double append(tracer *t, ag_node node) {
    if (t->trace->node.count == AG_MOST_NODES)
        ag_error(t->ctx, AG_ERROR_LIMIT, "traced_function", AG_EMPTY,
                 "the body runs past the limit of 2^27 steps; use ag_scan for so long a loop");
    ag_term made = t->ctx->status ? 0 : ag_add_node(t->ctx, t->trace, node);
    return ag_number_of((int64_t)(VARYING | (uint64_t)t->serial << NODE_BITS | (uint64_t)made));
}

static double operate(ag_operation op, double a, double b, double c) {
    const double x[] = {a, b, c};
    tracer *t = NULL;
    for (int k = 0; k < 3; k++)
        if (varies(x[k]) && !(t = tracer_of(x[k]))) return x[k];
    if (!t) return ag_operations[op].on_numbers(x);
    ag_node node = {op, .operand = {0}};
    for (int k = 0; k < ag_arity(op) && !t->ctx->status; k++) node.operand[k] = term_of(t, x[k]);
    return append(t, node);
}

#define OF_ONE(name, ...)                                                                          \
    double ag_trace_##name##_(double x) { return operate(AG_DO_##name, x, 0, 0); }
#define OF_TWO(name, ...)                                                                          \
    double ag_trace_##name##_(double a, double b) { return operate(AG_DO_##name, a, b, 0); }
#define WITH_PARAMETER(name, ...)                                                                  \
    double ag_trace_##name##_(double a, double b) {                                                \
        if (varies(b)) refuse(open_tracer, "the parameter of ag_" #name " must not vary");         \
        return operate(AG_DO_##name, a, b, 0);                                                     \
    }
AG_OPERATIONS_OF_ONE(OF_ONE)
AG_ARITHMETIC_OF_TWO(OF_TWO)
AG_BINARY_TESTS_(OF_TWO)
AG_PARAMETRIC_OPS(WITH_PARAMETER)

double ag_trace_betainc_(double a, double b, double c) { return operate(AG_DO_betainc, a, b, c); }

double ag_trace_where_(double a, double b, double c) {
    return varies(a) ? operate(AG_DO_where, a, b, c) : a != 0 ? b : c;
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
static double value_of(tracer *t, double x) {
    AG_HOLD_OR_RETURN(t->ctx, 0);
    const ag_trace *trace = t->trace;
    if (!t->value.count) read_inputs(t);
    while (t->value.count <= node_of(x) && !t->ctx->status) {
        const ag_node *node = &trace->node.at[t->value.count];
        double operand[3] = {0};
        for (int k = 0; k < ag_arity(node->op); k++) {
            ag_term term = node->operand[k];
            operand[k] = term < 0 ? trace->constant.at[~term] : t->value.at[term];
        }
        (void)AG_PUSH(t->ctx, t->value,
                      node->op == AG_DO_GUARD ? 1 : ag_operations[node->op].on_numbers(operand));
    }
    return t->ctx->status ? 0 : t->value.at[node_of(x)];
}

double ag_traced_item(ag_traced x) {
    tracer *t = varies(x.value) ? tracer_of(x.value) : NULL;
    if (!t) return varies(x.value) ? 0 : x.value;
    refuse(t, "ag_item, or a conversion to a C number, reads a value that varies, which the trace "
              "would freeze; use ag_where or a comparison, or else ag_scalar_function");
    /* The body goes on, and may index an array by it. */
    return value_of(t, x.value);
}

/* A trace that is already lost only has to end, and by chance any loop does. */
static bool toss_coin(void) {
    static AG_THREAD_LOCAL_ uint64_t tosses;
    return ag_hash_word(ag_hash_word(0, ++tosses), 0) >> 63;
}

bool ag_traced_branch(ag_traced mask) {
    tracer *t = varies(mask.value) ? tracer_of(mask.value) : open_tracer;
    if (t) t->branches++, t->last_mask = mask.value;
    if (!varies(mask.value)) return mask.value != 0;
    if (!t) return toss_coin();
    bool holds = value_of(t, mask.value) != 0;
    if (t->ctx->status || (t->guessed && t->trace->guards > MOST_GUESSES)) holds = toss_coin();
    t->before_last_guard = t->trace->node.count;
    operate(AG_DO_GUARD, (holds ? mask : ag_traced_logical_not(mask)).value, 0, 0);
    t->after_last_guard = t->trace->node.count;
    t->trace->guards++;
    return holds;
}

uint64_t ag_traced_branches_(void) { return open_tracer ? open_tracer->branches : 0; }

ag_traced ag_traced_take_back_(uint64_t branches_before, bool truth) {
    tracer *t = open_tracer;
    if (!t || t->branches == branches_before || !varies(t->last_mask) ||
        t->trace->node.count != t->after_last_guard)
        return ag_traced_lift(truth);
    t->trace->node.count = t->before_last_guard;
    t->trace->guards--;
    ag_traced mask = {t->last_mask};
    t->last_mask = 0;
    return mask;
}

static ag_traced *traced_inputs(tracer *t) {
    int64_t count = 0;
    for (int k = 0; k < t->in.count; k++) count += t->in.at[k]->count;
    ag_traced *x = ag_scratch(t->ctx, sizeof *x * (size_t)count), *next = x;
    for (int k = 0; x && k < t->in.count; k++)
        for (int32_t j = 0; j < t->in.at[k]->count; j++)
            next++->value = append(t, (ag_node){AG_DO_READ, .operand = {k, j, 0}});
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
        if (!varies(y[k].value) || tracer_of(y[k].value))
            (void)AG_PUSH(ctx, t->trace->result, term_of(t, y[k].value));
    open_tracer = outer;
    ag_notice_intrusion(ctx);
    if (atomic_load(&strayed[t->serial % STRAY_SLOTS]) == t->serial) refuse(t, stray_use);
}

ag_trace *ag_trace_body(ag_ctx *ctx, ag_traced_body body, ag_list in, int64_t results, void *user,
                        bool *guessed) {
    tracer t = {ctx, ag_trace_new(ctx, in.count), in, .serial = 0};
    if (!t.trace) return NULL;
    while (!t.serial) t.serial = atomic_fetch_add(&serials, 1) % (1U << SERIAL_BITS);
    atomic_compare_exchange_strong(&strayed[t.serial % STRAY_SLOTS], &(unsigned){t.serial}, 0);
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
