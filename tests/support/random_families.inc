/* Part of random_program.c. Each family applies one of its ops to the value x, with the steps that
 * bring x into that op's domain, or gives NONE without a step if it has nothing for such an x.
 * A call has at most one argument that draws, since C leaves the order of arguments open. */

static bool may_grow(builder *b, int x) {
    return ag_count(b->values[x]) <= 2 * ag_count(b->values[0]);
}

static int unary_op(builder *b, int x) {
    switch (pick(b, 0, 7)) {
    case 0:
        x = near(b, x, 1.75);
        return unary(b,
                     ONE_OF(b, "recip", "sqrt", "rsqrt", "cbrt", "log", "log2", "log10", "log1p",
                            "acosh", "lgamma"),
                     x);
    case 1:
        x = near(b, x, 0.1);
        return unary(b, ONE_OF(b, "tan", "asin", "acos", "atanh", "exp10"), x);
    case 2: return affine(b, x, random_real(&b->r, 0.5, 1.5), -0.25);
    default:
        return unary(b,
                     ONE_OF(b, "neg", "square", "exp", "exp2", "expm1", "sin", "cos", "sincos",
                            "atan", "sinh", "cosh", "tanh", "asinh", "erf", "erfc", "sigmoid",
                            "softplus", "log_sigmoid", "gelu", "gelu_tanh", "silu", "mish"),
                     x);
    }
}

static int binary_op(builder *b, int x) {
    int kind = pick(b, 0, 7);
    if (kind == 0) return emit(b, ONE_OF(b, "add", "sub", "mul"), "[{'number': 0.75}, %d]", x);
    if (kind == 1) return emit(b, ONE_OF(b, "div", "pow"), "[%d, {'number': 3}]", x);
    int y = partner(b, x);
    if (kind == 2) return binary(b, "pow", near(b, x, 1.25), y);
    if (kind == 3) {
        y = near(b, y, 1.25);
        return binary(b, ONE_OF(b, "div", "atan2", "hypot"), x, y);
    }
    const char *op = ONE_OF(b, "add", "sub", "mul", "mul", "logaddexp");
    return coin(b) ? binary(b, op, x, y) : binary(b, op, y, x);
}

static int kinked_op(builder *b, int x) {
    /* A mask that is an input leaves the function smooth. */
    int kind = b->options.smooth ? 0 : pick(b, 0, 7);
    if (kind <= 1) {
        int mask = kind == 0
                       ? input(b, AG_BOOL, shape(b, x), -1, 2)
                       : emit(b, ONE_OF(b, "lt", "le", "gt", "ge"), "[%d, {'number': 0.3}]", x);
        if (coin(b)) return emit(b, "masked_fill", "[%d, %d], 'value': 0.4", x, mask);
        return emit(b, "where", "[%d, %d, %d]", mask, x, partner(b, x));
    }
    const char *extreme = ONE_OF(b, "maximum", "minimum");
    switch (kind) {
    case 2: return binary(b, extreme, x, partner(b, x));
    case 3: return emit(b, "clamp", "[%d, {'number': -0.6}, {'number': 0.9}]", x);
    case 4: return emit(b, ONE_OF(b, "leaky_relu", "elu", "celu"), "[%d], 'alpha': 0.3", x);
    case 5: {
        int flat = unary(b, ONE_OF(b, "stop_gradient", "sign", "floor", "ceil", "round"), x);
        return binary(b, "mul", x, flat);
    }
    default: return unary(b, ONE_OF(b, "abs", "relu", "selu", "softsign", "hard_swish"), x);
    }
}

static int reduction(builder *b, int x) {
    int64_t axes[AG_MAX_RANK] = {0}, reduced = 1;
    if (rank(b, x) == 0) return NONE;
    random_permutation(&b->r, axes, rank(b, x));
    int count = pick(b, 1, rank(b, x)), keepdims = coin(b);
    for (int k = 0; k < count; k++) reduced *= size(b, x, (int)axes[k]);
    const char *op = ONE_OF(b, "sum", "mean", "logsumexp", "var");
    int kind = pick(b, 0, 7);
    if (kind <= 1 && !b->options.smooth) op = kind ? "max" : "min";
    if (kind == 2) op = "norm", x = near(b, x, 1);
    if (kind == 3 && reduced <= 8) op = "prod", x = near(b, x, 1);
    if (kind == 4 && reduced >= 8) op = "std", x = binary(b, "add", x, real_input(b, shape(b, x)));
    return emit(b, op, "[%d], 'axes': %s, 'keepdims': %d", x,
                ints_text((ag_ints){axes, count}).text, keepdims);
}

static int row_op(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    int axis = any_axis(b, x), kind = pick(b, 0, 4);
    if (kind == 0) return emit(b, "layer_norm", "[%d], 'eps': 0.1", x);
    if (kind == 1 && rank(b, x) == 2) {
        int labels = input(b, AG_I64, AG_SHAPE(size(b, x, 0)), 0, size(b, x, 1));
        return binary(b, "cross_entropy", x, labels);
    }
    return along(b, ONE_OF(b, "softmax", "log_softmax", "cumsum"), x, axis);
}

static int view(builder *b, int x) {
    if (rank(b, x) == 0) return along(b, "unsqueeze", x, 0);
    int axis = any_axis(b, x), n = size(b, x, axis), start = pick(b, 0, (n - 1) / 3);
    int64_t list[AG_MAX_RANK + 1] = {2};
    switch (pick(b, 0, 7)) {
    case 0: return along(b, n == 1 ? "squeeze" : "flip", x, axis);
    case 1: return emit(b, "transpose", "[%d], 'axis0': %d, 'axis1': %d", x, axis, any_axis(b, x));
    case 2:
        random_permutation(&b->r, list, rank(b, x));
        return emit(b, "permute", "[%d], 'axes': %s", x,
                    ints_text((ag_ints){list, rank(b, x)}).text);
    case 3:
        return emit(b, "narrow", "[%d], 'axis': %d, 'start': %d, 'length': %d", x, axis, start,
                    pick(b, (n - start + 1) / 2, n - start));
    case 4:
        return emit(b, "slice", "[%d], 'axis': %d, 'start': %d, 'stop': %d, 'step': 2", x, axis,
                    start, n);
    case 5: return reshape(b, x, coin(b) ? AG_SHAPE(-1, n) : AG_SHAPE(n, 1, -1));
    case 6: return rank(b, x) >= 2 ? unary(b, "diagonal", x) : NONE;
    default:
        if (rank(b, x) >= MAX_DRAWN_RANK || !may_grow(b, x)) return NONE;
        for (int k = 0; k < rank(b, x); k++) list[k + 1] = size(b, x, k);
        return emit(b, "broadcast_to", "[%d], 'shape': %s", x,
                    ints_text((ag_ints){list, rank(b, x) + 1}).text);
    }
}

static int copy(builder *b, int x) {
    if (rank(b, x) == 0 || !may_grow(b, x)) return NONE;
    int axis = any_axis(b, x), shift = pick(b, -2, 2);
    bool spare_axis = rank(b, x) < MAX_DRAWN_RANK;
    switch (pick(b, 0, 4)) {
    case 0: return emit(b, "roll", "[%d], 'axis': %d, 'shift': %d", x, axis, shift);
    case 1:
        return emit(b, "pad", "[%d], 'axis': %d, 'before': %d, 'after': 1", x, axis, abs(shift));
    case 2:
        if (rank(b, x) >= 2) return emit(b, ONE_OF(b, "tril", "triu"), "[%d], 'k': %d", x, shift);
        return size(b, x, 0) <= 8 ? unary(b, "diag_embed", x) : NONE;
    default: {
        int other = unary_op(b, x);
        return emit(b, spare_axis && coin(b) ? "stack" : "cat", "[%d, %d], 'axis': %d", x, other,
                    axis);
    }
    }
}

static int indexing(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    int axis = any_axis(b, x), n = size(b, x, axis);
    bool by_element = coin(b);
    int index = input(b, AG_I64, by_element ? shape(b, x) : AG_SHAPE(n), -n, n);
    if (coin(b))
        return emit(b, by_element ? "gather" : "index_select", "[%d, %d], 'axis': %d", x, index,
                    axis);
    return emit(b, by_element ? "scatter_add" : "index_add", "[%d, %d, %d], 'axis': %d", x, index,
                unary_op(b, x), axis);
}

static int product(builder *b, int x) {
    if (rank(b, x) == 0) return NONE;
    bool on_the_left = coin(b);
    int inner = size(b, x, on_the_left && rank(b, x) > 1 ? -2 : -1);
    int outer = pick(b, 1, inner < 6 && !may_grow(b, x) ? inner : 6);
    if (pick(b, 0, 3) == 0 && !on_the_left)
        return binary(b, "matmul", x, real_input(b, AG_SHAPE(inner)));
    if (on_the_left) return binary(b, "matmul", real_input(b, AG_SHAPE(outer, inner)), x);
    return binary(b, "matmul", x, real_input(b, AG_SHAPE(inner, outer)));
}

static int image_op(builder *b, int x) {
    if (rank(b, x) < 2 || !may_grow(b, x) || size(b, x, 0) > 8) return NONE;
    int channels = rank(b, x) > 2 ? size(b, x, 0) : 1, stride = pick(b, 1, 2), side = pick(b, 2, 3);
    x = reshape(b, x, AG_SHAPE(1, channels, -1, size(b, x, -1)));
    phrase window = say("'stride': [%d, 1], 'padding': [1, 1]", stride);
    int kind = pick(b, 0, 2);
    if (kind == 0)
        return emit(b, b->options.smooth || coin(b) ? "avg_pool2d" : "max_pool2d",
                    "[%d], 'kernel': [2, %d], %s", x, side, window.text);
    int kernel =
        real_input(b, kind == 1 ? AG_SHAPE(2, channels, side, 3) : AG_SHAPE(channels, 1, 3, 3));
    return emit(b, kind == 1 ? "conv2d" : "conv_transpose2d",
                "[%d, %d], %s, 'dilation': [1, 1], 'groups': 1", x, kernel, window.text);
}

static int linear_algebra(builder *b, int x) {
    if (rank(b, x) < 2 || size(b, x, -2) > 6) return NONE;
    /* x x' scaled to about 1, plus a diagonal, is positive definite and well conditioned. */
    int gram = binary(b, "matmul", x, emit(b, "transpose", "[%d], 'axis0': -1, 'axis1': -2", x));
    gram = affine(b, gram, 0.5 / size(b, x, -1), 0);
    int diagonal =
        unary(b, "diag_embed", input(b, b->options.dtype, AG_SHAPE(size(b, x, -2)), 2, 3));
    int a = binary(b, "add", gram, diagonal);
    switch (pick(b, 0, 3)) {
    case 0: return binary(b, "solve", a, x);
    case 1: return emit(b, "solve_triangular", "[%d, %d], 'lower': %d", a, x, coin(b));
    default: return unary(b, ONE_OF(b, "cholesky", "logdet"), a);
    }
}

static int complex_op(builder *b, int x) {
    int z = binary(b, "complex", x, near(b, x, 0.75));
    z = unary(b, ONE_OF(b, "exp", "log", "sqrt", "sin", "square", "recip", "conj"), z);
    return unary(b, ONE_OF(b, "real", "imag"), z);
}
