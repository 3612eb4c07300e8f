/* Draws a program op by op, and runs each op at once to learn its shape and the size of its values.
 */
#include "program.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

/* Values are numbered as they are made, and renumbered at the end, when all inputs are known. */
typedef struct {
    rng r;
    program_options options;
    program p;
    ag_tensor *values[MAX_REGISTERS];
    bool is_input[MAX_REGISTERS], is_used[MAX_REGISTERS];
    int value_count;
    int results[MAX_REGISTERS], result_count; /* the values that later ops may pick */
    bool is_model;
    int depth; /* of the loops and branches around it */
    /* For the next step that is emitted, which then owns them. */
    program *body;
    int bodies;
} builder;

enum { NONE = -1, MAX_DRAWN_RANK = 4 };

static int pick(builder *b, int64_t low, int64_t high) { return (int)random_int(&b->r, low, high); }
static bool coin(builder *b) { return random_chance(&b->r, 0.5); }
static ag_ints shape(builder *b, int x) { return ag_shape_of(b->values[x]); }
static int rank(builder *b, int x) { return shape(b, x).count; }
static int size(builder *b, int x, int axis) { return (int)ag_size(b->values[x], axis); }
static int any_axis(builder *b, int x) { return pick(b, -rank(b, x), rank(b, x) - 1); }
#define ONE_OF(b, ...) RANDOM_ITEM(&(b)->r, ((const char *[]){__VA_ARGS__}))

static int input_of(builder *b, ag_tensor *x) {
    if (b->options.strided) x = random_strides(&b->r, x);
    if (is_floating(ag_dtype_of(x)) && (b->p.wrt_count == 0 || random_chance(&b->r, 0.75)))
        b->p.wrt[b->p.wrt_count++] = b->p.input_count;
    b->p.inputs[b->p.input_count++] = b->values[b->value_count] = x;
    b->is_input[b->value_count] = true;
    return b->value_count++;
}

static int input(builder *b, ag_dtype dtype, ag_ints dims, double low, double high) {
    return input_of(b, random_tensor(&b->r, b->p.ctx, dtype, dims, low, high));
}

static int real_input(builder *b, ag_ints dims) { return input(b, b->options.dtype, dims, -1, 1); }

/* Appends a step. The format gives the JSON list of its operands, then any attributes. */
__attribute__((format(printf, 3, 4))) static int emit(builder *b, const char *op,
                                                      const char *format, ...) {
    char rest[256];
    va_list values;
    va_start(values, format);
    vsnprintf(rest, sizeof rest, format, values);
    va_end(values);
    program_step *step = &b->p.steps[b->p.step_count];
    phrase problem = step_parse(step, say("{'op': '%s', 'args': %s}", op, rest).text);
    if (problem.text[0]) return ag_fail(b->p.ctx, problem.text), 0;
    step->body = b->body, step->bodies = b->bodies;
    b->body = NULL, b->bodies = 0;
    step_run(step, b->p.ctx, b->values, &b->values[b->value_count]);
    for (int k = 0; k < step->operand_count; k++)
        if (step->operands[k] != NUMBER_OPERAND) b->is_used[step->operands[k]] = true;
    b->p.step_count++;
    b->value_count += step_results(step);
    return b->value_count - 1;
}

static int unary(builder *b, const char *op, int x) { return emit(b, op, "[%d]", x); }
static int binary(builder *b, const char *op, int x, int y) {
    return emit(b, op, "[%d, %d]", x, y);
}
static int along(builder *b, const char *op, int x, int axis) {
    return emit(b, op, "[%d], 'axis': %d", x, axis);
}
static int affine(builder *b, int x, double scale, double shift) {
    return emit(b, "affine", "[%d], 'scale': %f, 'shift': %f", x, scale, shift);
}
static int reshape(builder *b, int x, ag_ints dims) {
    return emit(b, "reshape", "[%d], 'shape': %s", x, ints_text(dims).text);
}
/* Within 0.5 of `middle`. */
static int near(builder *b, int x, double middle) {
    return affine(b, unary(b, ONE_OF(b, "tanh", "sin", "erf"), x), 0.5, middle);
}

static bool broadcasts_to(ag_ints from, ag_ints to) {
    for (int k = 1; k <= from.count; k++)
        if (k > to.count ||
            (from.at[from.count - k] != to.at[to.count - k] && from.at[from.count - k] != 1))
            return false;
    return true;
}

/* An earlier result, or a new input, that broadcasts to the shape of x. */
static int partner(builder *b, int x) {
    for (int tries = 0; tries < 4; tries++) {
        int y = b->results[pick(b, 0, b->result_count - 1)];
        if (y != x && broadcasts_to(shape(b, y), shape(b, x))) return y;
    }
    int64_t dims[AG_MAX_RANK] = {0};
    int dropped = coin(b) ? 0 : pick(b, 0, rank(b, x)), count = rank(b, x) - dropped;
    for (int k = 0; k < count; k++) dims[k] = pick(b, 0, 3) ? size(b, x, dropped + k) : 1;
    return real_input(b, (ag_ints){dims, count});
}

static program drawn(builder *b, ag_ints dims);

/* A body's inputs become operands of one step, and inputs of the program around it. */
enum { MOST_BODY_INPUTS = 7, MOST_INPUTS_OF_AN_OP = 4 };

static int spare_inputs(const builder *b) {
    return (b->depth ? MOST_BODY_INPUTS : MAX_INPUTS) - b->p.input_count;
}

#include "random_families.inc"

#include "random_flow.inc"
#include "random_layers.inc"

static int draw(builder *b, int x) {
    static int (*const families[])(builder *, int) = {
        unary_op,  unary_op,  unary_op,  binary_op,      binary_op, binary_op, binary_op,
        kinked_op, kinked_op, reduction, row_op,         view,      view,      copy,
        indexing,  product,   image_op,  linear_algebra, complex_op};
    static int (*const of_models[])(builder *,
                                    int) = {stencil,    stencil,    difference_of_neighbours,
                                            layer,      layer,      message_passing,
                                            centring,   components, order_or_running,
                                            special_op, network_op, small_matrices,
                                            loop,       loop,       branch_or_map};
    int y = NONE;
    while (spare_inputs(b) > MOST_INPUTS_OF_AN_OP && y == NONE) {
        bool of_a_model = b->is_model && coin(b);
        y = (of_a_model ? RANDOM_ITEM(&b->r, of_models) : RANDOM_ITEM(&b->r, families))(b, x);
    }
    if (y == NONE) y = unary_op(b, x);
    double largest = largest_part(b->values[y]);
    return largest > 4 ? affine(b, y, 2 / largest, 0) : y;
}

/* What stands for a value that nothing reads. A plain mean would be blind to the order of its
 * elements. */
static int summary(builder *b, int x, int total) {
    if (b->is_model && broadcasts_to(shape(b, x), shape(b, total))) return x;
    if (b->is_model && spare_inputs(b) > 0) x = binary(b, "mul", x, real_input(b, shape(b, x)));
    return unary(b, "mean", x);
}

/* Adds all of those to the last value. */
static void gather_loose_ends(builder *b) {
    for (int x = 0, last = b->value_count - 1; x < last; x++) {
        if (b->is_used[x] || b->is_input[x]) continue;
        int total = b->value_count - 1;
        binary(b, "add", total, summary(b, x, total));
    }
}

static void renumber(builder *b) {
    int number[MAX_REGISTERS] = {0}, inputs = 0, others = b->p.input_count;
    for (int x = 0; x < b->value_count; x++) number[x] = b->is_input[x] ? inputs++ : others++;
    for (program_step *s = b->p.steps; s < b->p.steps + b->p.step_count; s++)
        for (int k = 0; k < s->operand_count; k++)
            if (s->operands[k] != NUMBER_OPERAND) s->operands[k] = number[s->operands[k]];
}

static program drawn(builder *b, ag_ints dims) {
    ag_ctx *ctx = b->p.ctx;
    if (b->options.steps <= MAX_RANDOM_STEPS)
        b->p.steps = calloc(MAX_REGISTERS, sizeof *b->p.steps);
    if (!b->p.steps) return ag_fail(ctx, "random_program: too many steps"), b->p;
    ag_mark mark = ag_mark_now(ctx);
    b->results[b->result_count++] = real_input(b, dims);
    while (b->p.step_count < b->options.steps && !ag_status(ctx)) {
        int x = b->results[b->result_count - 1];
        /* Going back now and then, and always after a collapse, keeps the tensors large. */
        if (pick(b, 0, 4) == 0 || 8 * ag_count(b->values[x]) < ag_count(b->values[0]))
            x = b->results[pick(b, 0, b->result_count - 1)];
        int y = draw(b, x);
        b->results[b->result_count++] = y;
    }
    gather_loose_ends(b);
    renumber(b);
    /* The inputs of a model's bodies must stay too, to be printed. */
    if (!b->is_model) ag_collect(mark, program_inputs(&b->p));
    return b->p;
}

program random_program(ag_ctx *ctx, uint64_t seed, program_options options) {
    builder b = {.r = {seed}, .options = options, .p.ctx = ctx};
    int64_t dims[MAX_DRAWN_RANK], count = 1;
    int axes = pick(&b, 1, 3), longest = pick(&b, 0, axes - 1);
    for (int k = 0; k < axes; k++) count *= dims[k] = k == longest ? 1 : pick(&b, 1, 5);
    dims[longest] =
        options.elements ? options.elements / count + pick(&b, 1, 17) : pick(&b, 2, 2 + 36 / count);
    return drawn(&b, (ag_ints){dims, axes});
}

program random_model(ag_ctx *ctx, uint64_t seed, program_options options, ag_ints shape) {
    return drawn(&(builder){.r = {seed}, .options = options, .p.ctx = ctx, .is_model = true},
                 shape);
}
