/* Part of random_program.c: the families whose step has a random program as its body. They follow
 * the rules of random_families.inc, and steps_flow.c says what each step does. */

enum { DEEPEST_BODY = 2, LONGEST_SCAN = 300 };

static bool has_room_for_bodies(const builder *b) {
    /* A body is short of inputs, so one that is inside another gets just a few ops. */
    return b->depth < DEEPEST_BODY && (b->depth || spare_inputs(b) > 3 * MOST_BODY_INPUTS);
}

/* Draws `count` bodies whose first input has this shape. False if they have too many inputs. */
static bool draw_bodies(builder *b, int count, ag_ints dims) {
    program *body = calloc(count, sizeof *body);
    int inputs = 2;
    for (int k = 0; body && k < count; k++) {
        builder inner = {
            .r = {random_bits(&b->r)}, b->options, .p.ctx = b->p.ctx, .is_model = true};
        inner.depth = b->depth + 1;
        inner.options.steps = pick(b, 1, b->depth ? 2 : 7);
        body[k] = drawn(&inner, dims);
        inputs += body[k].input_count - 1;
    }
    if (body && inputs <= spare_inputs(b)) return b->body = body, b->bodies = count, true;
    for (int k = 0; body && k < count; k++) program_free(&body[k]);
    free(body);
    return false;
}

/* The operands `first`, and then new inputs for those of the bodies past their first. So many of
 * these get a leading axis of `length`. */
static phrase operands_for_bodies(builder *b, ag_ints first, int batched, int64_t length) {
    int64_t operand[MAX_OPERANDS];
    int count = 0;
    for (; count < first.count; count++) operand[count] = first.at[count];
    for (const program *body = b->body; body < b->body + b->bodies; body++)
        for (int k = 1; k < body->input_count; k++) {
            ag_tensor *x = body->inputs[k];
            operand[count++] = input_of(b, batched-- > 0 ? random_batch(&b->r, x, length) : x);
        }
    return ints_text((ag_ints){operand, count});
}

static ag_ints slice_shape(builder *b, int x) {
    return (ag_ints){shape(b, x).at + 1, rank(b, x) - 1};
}

/* x times a number for each of several steps. */
static int for_each_step(builder *b, int x) {
    int64_t dims[MAX_DRAWN_RANK + 1] = {1, 1, 1, 1, 1};
    bool tiny = ag_count(b->values[x]) <= 16 && !b->depth;
    dims[0] = pick(b, 1, tiny && coin(b) ? LONGEST_SCAN : 5);
    return binary(b, "mul", x, real_input(b, (ag_ints){dims, rank(b, x) + 1}));
}

static int scan(builder *b, int x) {
    bool has_steps = rank(b, x) && size(b, x, 0) <= (b->depth ? 8 : LONGEST_SCAN) && coin(b);
    if (!has_steps && (rank(b, x) >= MAX_DRAWN_RANK || !may_grow(b, x))) return NONE;
    int slices = has_steps ? x : for_each_step(b, x);
    if (!draw_bodies(b, 1, slice_shape(b, slices))) return slices == x ? NONE : slices;
    int state = has_steps ? real_input(b, slice_shape(b, x)) : x;
    int batched = pick(b, 0, b->body->input_count - 1), segment = coin(b) ? 0 : pick(b, 1, 9);
    double alpha = RANDOM_ITEM(&b->r, ((double[]){0, 0, 0, 0.75, 1}));
    phrase operands = operands_for_bodies(b, AG_INTS(state, slices), batched, size(b, slices, 0));
    int stacked = emit(b, "scan", "%s, 'scanned': %d, 'segment': %d, 'alpha': %f", operands.text,
                       1 + batched, segment, alpha);
    bool goes_on_with_state = !has_steps || rank(b, stacked) > MAX_DRAWN_RANK || coin(b);
    /* The other result is sometimes never read. */
    if (coin(b)) b->is_used[stacked - !goes_on_with_state] = true;
    return goes_on_with_state ? unary(b, "neg", stacked - 1) : stacked;
}

static int loop(builder *b, int x) {
    enum { MOST_STEPS = 5 };
    if (!has_room_for_bodies(b)) return NONE;
    if (pick(b, 0, 3)) return scan(b, x);
    if (!draw_bodies(b, 1, shape(b, x))) return NONE;
    int steps = input(b, coin(b) ? AG_I64 : b->options.dtype, AG_SCALAR, -0.5, MOST_STEPS);
    phrase operands = operands_for_bodies(b, AG_INTS(steps, x), 0, 0);
    return emit(b, "count_down", "%s, 'n': %d", operands.text, MOST_STEPS);
}

static int branch_or_map(builder *b, int x) {
    int kind = pick(b, 0, 4);
    if (!has_room_for_bodies(b) || (kind >= 3 && rank(b, x) == 0) ||
        !draw_bodies(b, kind <= 1 ? 2 : 1, kind >= 3 ? slice_shape(b, x) : shape(b, x)))
        return NONE;
    if (kind <= 1) {
        int predicate = input(b, kind ? AG_BOOL : AG_I64, AG_SCALAR, -1, 1);
        return emit(b, "cond", "%s", operands_for_bodies(b, AG_INTS(predicate, x), 0, 0).text);
    }
    if (kind == 2)
        return emit(b, "checkpoint", "%s", operands_for_bodies(b, AG_INTS(x), 0, 0).text);
    int batched = pick(b, 0, b->body->input_count - 1);
    phrase operands = operands_for_bodies(b, AG_INTS(x), batched, size(b, x, 0));
    int y = emit(b, "vmap", "%s, 'scanned': %d", operands.text, 1 + batched);
    return rank(b, y) > MAX_DRAWN_RANK ? reshape(b, y, AG_SHAPE(size(b, y, 0), -1)) : y;
}
