/* Part of random_program.c: the families of a model, which are the runs of ops that simulations and
 * networks are made of. They follow the rules of random_families.inc. */

static int narrow(builder *b, int x, int axis, int start, int length) {
    return emit(b, "narrow", "[%d], 'axis': %d, 'start': %d, 'length': %d", x, axis, start, length);
}

static int pad(builder *b, const char *op, int x, int axis, int before, int after) {
    return emit(b, op, "[%d], 'axis': %d, 'before': %d, 'after': %d", x, axis, before, after);
}

static int sum_along(builder *b, const char *op, int x, int axis) {
    return emit(b, op, "[%d], 'axes': [%d], 'keepdims': 1", x, axis);
}

/* x, moved along an axis in one of the ways that keep its shape. */
static int shifted(builder *b, int x, int how) {
    int axis = any_axis(b, x), n = size(b, x, axis), by = pick(b, 1, n > 2 ? 2 : 1);
    bool forwards = coin(b);
    if (how == 0 || n == 1)
        return emit(b, "roll", "[%d], 'axis': %d, 'shift': %d", x, axis, forwards ? by : -by);
    int most = narrow(b, x, axis, forwards ? 0 : by, n - by);
    if (how == 1) return pad(b, "pad", most, axis, forwards ? by : 0, forwards ? 0 : by);
    int edge = narrow(b, x, axis, forwards ? 0 : n - by, by);
    return emit(b, "cat", "[%d, %d], 'axis': %d", forwards ? edge : most, forwards ? most : edge,
                axis);
}

static int stencil(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    int how = pick(b, 0, 4), padded = x, sum = x, first_axis = pick(b, 0, rank(b, x) - 1);
    const char *border = ONE_OF(b, "pad", "pad", "pad", "pad_edge", "pad_wrap", "pad_reflect");
    for (int d = first_axis; how >= 3 && d < rank(b, x); d++)
        padded = pad(b, border, padded, d, 1, 1);
    for (int terms = pick(b, 1, 4); terms; terms--) {
        int term = how < 3 ? shifted(b, x, how) : padded;
        for (int d = first_axis; how >= 3 && d < rank(b, x); d++)
            term = narrow(b, term, d, pick(b, 0, 2), size(b, x, d));
        sum = binary(b, ONE_OF(b, "add", "add", "sub", "mul"), sum, term);
    }
    return coin(b) ? sum : binary(b, "mul", sum, partner(b, x));
}

static int difference_of_neighbours(builder *b, int x) {
    int axis = rank(b, x) ? any_axis(b, x) : 0, by = pick(b, 1, 2);
    if (rank(b, x) == 0 || size(b, x, axis) <= by) return NONE;
    int n = size(b, x, axis) - by, behind = narrow(b, x, axis, 0, n);
    if (coin(b)) behind = unary(b, "square", behind);
    int y = binary(b, "sub", narrow(b, x, axis, by, n), behind);
    return coin(b) ? y : unary(b, "square", y);
}

static int layer(builder *b, int x) {
    enum { WIDEST_INPUT = 300 };
    if (rank(b, x) == 0 || size(b, x, -1) > WIDEST_INPUT) return NONE;
    int inner = size(b, x, -1), outer = RANDOM_ITEM(&b->r, ((int[]){1, 3, 8, 17, 32, 64, 100}));
    int64_t rows = ag_count(b->values[x]) / inner;
    if (coin(b) || rows * outer > 3 * ag_count(b->values[0])) outer = inner;
    bool transposed = coin(b);
    double bound = 1.5 / sqrt(inner);
    int w = input(b, b->options.dtype, transposed ? AG_SHAPE(outer, inner) : AG_SHAPE(inner, outer),
                  -bound, bound);
    if (transposed) w = emit(b, "transpose", "[%d], 'axis0': 0, 'axis1': 1", w);
    int y = binary(b, "matmul", x, w);
    if (coin(b)) y = binary(b, "add", y, real_input(b, AG_SHAPE(outer)));
    if (pick(b, 0, 3)) y = unary(b, ONE_OF(b, "tanh", "gelu", "silu", "square"), y);
    return outer == inner && coin(b) ? binary(b, "add", x, y) : y;
}

/* The rows of x are nodes. Each edge looks up one, and may add a message to another. */
static int message_passing(builder *b, int x) {
    if (rank(b, x) == 0 || !may_grow(b, x)) return NONE;
    int nodes = size(b, x, 0), edges = pick(b, 1, 2L * nodes), lowest = pick(b, 0, 3) ? 0 : -nodes;
    int from = input(b, AG_I64, AG_SHAPE(edges), lowest, nodes);
    int message = emit(b, "index_select", "[%d, %d], 'axis': 0", x, from);
    int64_t one_for_each[MAX_DRAWN_RANK] = {edges, 1, 1, 1};
    if (coin(b))
        message = binary(b, "mul", message, real_input(b, (ag_ints){one_for_each, rank(b, x)}));
    int kind = pick(b, 0, 3);
    if (kind == 0) return message;
    if (kind == 1) message = unary(b, "tanh", message);
    int to = coin(b) ? from : input(b, AG_I64, AG_SHAPE(edges), lowest, nodes);
    return emit(b, "index_add", "[%d, %d, %d], 'axis': 0", x, to, message);
}

/* A reduction whose result is broadcast again. */
static int centring(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    int axis = any_axis(b, x);
    const char *centre = b->options.smooth || coin(b) ? "mean" : "max";
    int y = binary(b, "sub", x, sum_along(b, centre, x, axis));
    if (coin(b)) return y;
    int spread = affine(b, sum_along(b, "mean", unary(b, "square", y), axis), 1, 0.25);
    return binary(b, "mul", y, unary(b, "rsqrt", spread));
}

/* Takes a short last axis apart, as x, y and z. */
static int components(builder *b, int x) {
    if (rank(b, x) == 0 || size(b, x, -1) < 2 || size(b, x, -1) > 4) return NONE;
    int kind = size(b, x, -1) == 3 ? pick(b, 0, 3) : 0;
    if (kind == 1) return binary(b, "cross", x, real_input(b, coin(b) ? shape(b, x) : AG_SHAPE(3)));
    if (kind == 2 && may_grow(b, x) && rank(b, x) < MAX_DRAWN_RANK) return unary(b, "so3_exp", x);
    int first = narrow(b, x, -1, 0, 1), last = narrow(b, x, -1, size(b, x, -1) - 1, 1);
    int both = binary(b, "mul", first, last), sine = unary(b, "sin", last);
    return emit(b, "cat", "[%d, %d, %d], 'axis': -1", both, first, sine);
}

static int order_or_running(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    int axis = any_axis(b, x), n = size(b, x, axis), kind = pick(b, 0, b->options.smooth ? 2 : 6);
    switch (kind) {
    case 0: return along(b, "logcumsumexp", x, axis);
    case 1: return n <= 16 ? along(b, "cumprod", near(b, x, 0.9), axis) : NONE;
    case 2:
    case 3: {
        int index = input(b, AG_I64, shape(b, x), -n, n), source = unary(b, "sin", x);
        return emit(b, kind == 2 ? "scatter" : "scatter_max", "[%d, %d, %d], 'axis': %d", x, index,
                    source, axis);
    }
    case 4: return along(b, "cummax", x, axis);
    case 5: return emit(b, "sort", "[%d], 'axis': %d, 'descending': %d", x, axis, coin(b));
    default: {
        int indices = emit(b, "topk", "[%d], 'axis': %d, 'k': %d", x, axis, pick(b, 1, n));
        b->is_used[indices] = true;
        return unary(b, "neg", indices - 1);
    }
    }
}

static int special_op(builder *b, int x) {
    bool is_small = ag_count(b->values[x]) < 500;
    switch (pick(b, 0, 5)) {
    case 0: return unary(b, ONE_OF(b, "sinc", "ndtr", "log_ndtr", "j0", "j1"), x);
    case 1: x = near(b, x, 1.5); return unary(b, ONE_OF(b, "digamma", "erfcx", "i0e", "i1e"), x);
    case 2: {
        int y = near(b, partner(b, x), 1.25);
        x = near(b, x, 1.5);
        return binary(b, is_small && coin(b) ? "gammainc" : ONE_OF(b, "xlogy", "lbeta"), y, x);
    }
    case 3: {
        int gaps = input(b, b->options.dtype, AG_SHAPE(6), 0.3, 1);
        int knots = affine(b, along(b, "cumsum", gaps, 0), 1, -2);
        return b->options.smooth
                   ? knots
                   : emit(b, ONE_OF(b, "interp", "interp_cubic"), "[%d, %d, %d]", x, knots, gaps);
    }
    default: {
        /* The detour must not lose precision. */
        if (b->options.dtype != AG_F32) return NONE;
        int wide = unary(b, "sin", emit(b, "cast", "[%d], 'dtype': 'f64'", x));
        return emit(b, "cast", "[%d], 'dtype': 'f32'", wide);
    }
    }
}

static int convolution(builder *b, int x) {
    int channels = size(b, x, 1), groups = pick(b, 0, 3) ? 1 : channels, stride = pick(b, 1, 2);
    int side = coin(b) ? 3 : 1, filters = groups * pick(b, 1, 2 * channels / groups);
    double bound = 1.5 / side / sqrt(channels);
    int kernel =
        input(b, b->options.dtype, AG_SHAPE(filters, channels / groups, side, side), -bound, bound);
    return emit(b, "conv2d",
                "[%d, %d], 'stride': [%d, %d], 'padding': [%d, %d], 'dilation': [1, 1], "
                "'groups': %d",
                x, kernel, stride, stride, side / 2, side / 2, groups);
}

static int network_op(builder *b, int x) {
    enum { LONGEST_SEQUENCE = 200, MOST_CHANNELS = 64 };
    if (rank(b, x) == 0 || !may_grow(b, x)) return NONE;
    if (rank(b, x) == 4 && size(b, x, 1) <= MOST_CHANNELS && coin(b)) return convolution(b, x);
    switch (pick(b, 0, 3)) {
    case 0: return emit(b, "rms_norm", "[%d], 'eps': 0.1", x);
    case 1: {
        int axis = any_axis(b, x), n = size(b, x, axis);
        if (n > LONGEST_SEQUENCE) return NONE;
        int spectrum = unary(b, "conj", along(b, "rfft", x, axis));
        return emit(b, "irfft", "[%d], 'axis': %d, 'n': %d", spectrum, axis, n);
    }
    default: {
        if (rank(b, x) < 2 || size(b, x, -2) > LONGEST_SEQUENCE) return NONE;
        int keys = real_input(b, shape(b, x)), values = unary(b, "sin", x);
        return emit(b, "attention", "[%d, %d, %d], 'causal': %d", x, keys, values, coin(b));
    }
    }
}

/* On the product of x' and x, which for a tall x is a sum over all rows. */
static int small_matrices(builder *b, int x) {
    if (rank(b, x) < 2 || size(b, x, -1) > 8) return NONE;
    int gram = emit(b, "einsum", "[%d, %d], 'spec': '...ki,...kj->...ij'", x, unary(b, "tanh", x));
    gram = affine(b, gram, 0.25 / size(b, x, -2) / size(b, x, -1), 0);
    int kind = pick(b, 0, 3);
    if (kind == 0) return binary(b, "matmul", x, gram);
    if (kind == 1) return binary(b, "matmul", x, unary(b, "expm", gram));
    int diagonal = input(b, b->options.dtype, AG_SHAPE(size(b, x, -1)), 2, 3);
    int a = binary(b, "add", gram, unary(b, "diag_embed", diagonal));
    return binary(b, "matmul", x, unary(b, "inv", a));
}
