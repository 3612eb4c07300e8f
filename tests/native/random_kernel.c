/* Draws a kernel step by step. Each step replaces one of the live values by a function of it. */
#include "random_kernel.h"

#include <math.h>

enum { MASKS = 3, DEEPEST = 5 };

typedef struct {
    rng *r;
    kernel_options options;
    ag_builder b;
    random_kernel kernel;
    ag_value *live, mask[MASKS], checksum;
    int *depth;
} drawing;

static int pick(drawing *d, int count) { return (int)random_int(d->r, 0, count - 1); }
static ag_value number(drawing *d, double x) { return ag_emit_number(&d->b, d->options.dtype, x); }

/* Nothing is simplified, so that the back end meets every combination. */
static ag_value op(drawing *d, ag_opcode opcode, ag_dtype dtype, ag_value x, ag_value y,
                   ag_value z) {
    ag_instruction in = {opcode, dtype, AG_UNIFORM, .operand = {x, y, z}};
    for (int k = 0; k < LENGTH(in.operand) && k < ag_info_of(&in)->operands; k++)
        if (ag_instruction_of(&d->b, in.operand[k])->extent != AG_UNIFORM)
            in.extent = AG_PER_ELEMENT;
    return ag_emit_raw(&d->b, in);
}

static ag_value real_op(drawing *d, ag_opcode opcode, ag_value x, ag_value y) {
    return op(d, opcode, d->options.dtype, x, y, 0);
}

static ag_access run(drawing *d, int index, bool advances) {
    int k = index % d->options.bases;
    int64_t offset = d->kernel.bias[k] + index * d->options.pitch;
    return (ag_access){.memory = ag_run_at(d->kernel.base[k], offset, advances)};
}

static ag_value load(drawing *d, int index, bool advances) {
    ag_access access = run(d, index, advances);
    ag_instruction in = {AG_OP_LOAD, d->options.dtype, advances ? AG_PER_ELEMENT : AG_UNIFORM,
                         .access = 0};
    return ag_emit_access(&d->b, in, &access);
}

static void store(drawing *d, int index, ag_value x) {
    ag_access access = run(d, index, true);
    access.in_place = index < INPUT_RUNS;
    ag_instruction in = {AG_OP_STORE, d->options.dtype, AG_PER_ELEMENT, .operand = {x}};
    ag_emit_access(&d->b, in, &access);
}

static ag_value source(drawing *d) {
    if (!pick(d, 8)) return number(d, pick(d, 16) ? random_real(d->r, -2, 2) : special_value(d->r));
    int index = pick(d, INPUT_RUNS);
    return load(d, index, index == INPUT_RUNS - 1 || pick(d, 4));
}

static ag_value power_of_two(drawing *d) {
    if (!pick(d, 4)) return number(d, pick(d, 2) ? -2 : 0.5);
    int index = pick(d, POWER_RUNS);
    return load(d, index, pick(d, 4));
}

static ag_value other(drawing *d) {
    return pick(d, 4) ? d->live[pick(d, d->options.live)] : source(d);
}

static ag_value comparison(drawing *d, ag_value x) {
    static const ag_opcode opcodes[] = {AG_OP_EQ, AG_OP_NE, AG_OP_LT, AG_OP_LE};
    ag_value y = pick(d, 4) ? other(d) : real_op(d, AG_OP_ABS, x, 0);
    return op(d, RANDOM_ITEM(d->r, opcodes), AG_BOOL, x, y, 0);
}

static ag_value selection(drawing *d, ag_value x, ag_value y) {
    ag_value *mask = &d->mask[pick(d, MASKS)];
    if (pick(d, 2)) {
        ag_value test = comparison(d, other(d));
        *mask =
            pick(d, 2) ? test : op(d, pick(d, 2) ? AG_OP_AND : AG_OP_OR, AG_BOOL, *mask, test, 0);
    }
    return op(d, AG_OP_SELECT, d->options.dtype, *mask, x, y);
}

/* The zero that wins over a NaN in a chain takes its sign, and IEEE leaves open the sign of a NaN
 * that arithmetic gives. So a computed factor of a chain gets a sign that is known. */
static ag_value product(drawing *d, ag_value x, ag_value y) {
    if (pick(d, 2)) return real_op(d, AG_OP_MUL, x, y);
    ag_value factor[] = {x, y};
    for (int k = 0; k < 2; k++) {
        if (ag_info_of(ag_instruction_of(&d->b, factor[k]))->kind == AG_KIND_SOURCE) continue;
        factor[k] = real_op(d, AG_OP_ABS, factor[k], 0);
        if (pick(d, 2)) factor[k] = real_op(d, AG_OP_NEG, factor[k], 0);
    }
    return real_op(d, pick(d, 3) ? AG_OP_CHAIN : AG_OP_CARRY, factor[0], factor[1]);
}

static ag_value step(drawing *d, ag_value x) {
    static const ag_opcode unary[] = {AG_OP_NEG, AG_OP_ABS, AG_OP_FLOOR, AG_OP_CEIL, AG_OP_ROUND};
    ag_opcode sum = pick(d, 2) ? AG_OP_ADD : AG_OP_SUB;
    ag_value own = x, y = pick(d, 12) ? other(d) : x;
    if (pick(d, 2)) x = y, y = own;
    switch (pick(d, 9)) {
    case 0: return real_op(d, RANDOM_ITEM(d->r, unary), own, 0);
    case 1: return real_op(d, AG_OP_SQRT, pick(d, 16) ? real_op(d, AG_OP_ABS, own, 0) : own, 0);
    case 2: return real_op(d, AG_OP_DIV, x, y);
    case 3: return real_op(d, sum, x, y);
    /* The negation keeps a product that rounds from being fused with a sum. */
    case 4: return real_op(d, AG_OP_NEG, product(d, x, y), 0);
    case 5: return real_op(d, sum, product(d, x, power_of_two(d)), y);
    case 6: return real_op(d, sum, y, product(d, power_of_two(d), x));
    default: return selection(d, x, y);
    }
}

/* A value is stored while there are runs for it. After that, what is moderate of it is summed. */
static void retire(drawing *d, ag_value x) {
    if (d->kernel.runs < RUNS - 1) {
        store(d, d->kernel.runs++, x);
        return;
    }
    ag_value moderate = op(d, AG_OP_LT, AG_BOOL, real_op(d, AG_OP_ABS, x, 0), number(d, 16), 0);
    ag_value term = op(d, AG_OP_SELECT, d->options.dtype, moderate, x, number(d, 1));
    d->checksum = real_op(d, AG_OP_ADD, d->checksum, term);
}

static void draw_bases(drawing *d) {
    for (int k = 0; k < d->options.bases; k++) {
        int spread = LAST_BASE / MOST_BASES - 1, reach = (1 << pick(d, 27)) / 2;
        d->kernel.base[k] = AG_BASE_INPUTS + k * spread + pick(d, spread);
        d->kernel.bias[k] = random_int(d->r, -reach, reach) * ag_dtype_size(d->options.dtype) -
                            k * d->options.pitch;
    }
}

random_kernel draw_kernel(rng *r, kernel_options options, const int64_t *length) {
    drawing d = {r, options, .kernel.runs = INPUT_RUNS};
    ag_builder_begin(&d.b, compiler_memory, 1, length);
    d.b.program.speculative = options.speculative;
    d.live = ag_allocate(compiler_memory, options.live, sizeof *d.live);
    d.depth = ag_allocate_zeroed(compiler_memory, options.live, sizeof *d.depth);
    draw_bases(&d);
    for (int k = 0; k < options.live; k++) d.live[k] = source(&d);
    for (int k = 0; k < MASKS; k++) d.mask[k] = comparison(&d, source(&d));
    d.checksum = source(&d);
    for (int count = 0; count < options.steps; count++) {
        int k = pick(&d, options.live);
        if (d.depth[k]++ == DEEPEST) retire(&d, d.live[k]), d.live[k] = source(&d), d.depth[k] = 0;
        d.live[k] = step(&d, d.live[k]);
    }
    for (int k = 0; k < options.live; k++) retire(&d, d.live[k]);
    store(&d, options.speculative ? d.kernel.runs++ : INPUT_RUNS - 1, d.checksum);
    if (options.speculative) ag_place_guards(&d.b.program, compiler_memory);
    ag_drop_dead_code(&d.b.program, compiler_memory);
    d.kernel.program = d.b.program;
    return d.kernel;
}
