/* Every op, on whatever operands there are. */
#include "session.h"

#define NAME(name, ...) ag_##name,

typedef ag_tensor *unary_op(ag_tensor *x);
typedef ag_tensor *binary_op(ag_tensor *a, ag_tensor *b);

static unary_op *const unary[] = {AG_UNARY_OPS(NAME) ag_conj,
                                  ag_real,
                                  ag_imag,
                                  ag_isnan,
                                  ag_isfinite,
                                  ag_logical_not,
                                  ag_stop_gradient};
static binary_op *const binary[] = {AG_BINARY_OPS(NAME) AG_COMPARISON_OPS(NAME) ag_complex,
                                    ag_gammainc, ag_gammaincc, ag_logical_or, ag_logical_and};

static ag_tensor *elementwise(session *s, ag_tensor *x) {
    static ag_tensor *(*const parametric[])(ag_tensor *, double) = {AG_PARAMETRIC_OPS(NAME)};
    ag_tensor *pair[2] = {0};
    if (chance(s, 0.1)) x = ag_into(tensor(s), x);
    switch (between(s, 0, 15)) {
    case 1: return (ag_where)(tensor(s), x, tensor(s));
    case 2: return (ag_clamp)(x, tensor(s), tensor(s));
    case 3: return ag_cast(x, (ag_dtype)between(s, 0, AG_C128 + 1));
    case 4: return ONE_OF(s, parametric)(x, real(s));
    case 5: return (chance(s, 0.5) ? ag_affine : ag_hard_sigmoid)(x, real(s), real(s));
    case 6: return ag_masked_fill(x, tensor(s), real(s));
    case 7: return (ag_sincos)(x, pair, pair + 1), pair[chance(s, 0.5)];
    case 8:
    case 9:
    case 10: return ONE_OF(s, unary)(x);
    default: return ONE_OF(s, binary)(x, tensor(s));
    }
}

static ag_tensor *reduction(session *s, ag_tensor *x) {
    static ag_tensor *(*const plain[])(ag_tensor *, ag_axes) = {
        ag_sum, ag_mean, ag_prod, ag_max, ag_min, ag_logsumexp, ag_norm};
    ag_axes axes = {ints(s, -1, 1), chance(s, 0.5)};
    switch (between(s, 0, 7)) {
    case 1: return (chance(s, 0.5) ? ag_std : ag_var)(x, axes, integer(s));
    case 2: return (chance(s, 0.5) ? ag_argmax : ag_argmin)(x, axis(s), axes.keepdims);
    case 3: return (chance(s, 0.5) ? ag_layer_norm : ag_rms_norm)(x, real(s));
    default: return ONE_OF(s, plain)(x, axes);
    }
}

static ag_tensor *index_tensor(session *s) {
    if (chance(s, 0.5)) return ag_full(s->ctx, AG_I64, shape(s), (double)integer(s));
    return chance(s, 0.1) ? tensor(s) : ag_cast(tensor(s), AG_I64);
}

static ag_tensor *order_or_geometry(session *s, ag_tensor *x) {
    static ag_tensor *(*const pads[])(ag_tensor *, int, int64_t,
                                      int64_t) = {ag_pad_edge, ag_pad_reflect, ag_pad_wrap};
    static ag_tensor *(*const of_three[])(ag_tensor *, ag_tensor *,
                                          ag_tensor *) = {ag_interp, ag_interp_cubic, ag_betainc};
    ag_tensor *pair[2] = {0};
    switch (between(s, 0, 8)) {
    case 1: return (chance(s, 0.5) ? ag_sort : ag_argsort)(x, axis(s), chance(s, 0.5));
    case 2: return ag_topk(x, integer(s), axis(s), pair, pair + 1), pair[chance(s, 0.5)];
    case 3: return ag_searchsorted(x, tensor(s), chance(s, 0.5));
    case 4:
        return (chance(s, 0.5) ? ag_scatter : ag_scatter_max)(x, index_tensor(s), tensor(s),
                                                              axis(s));
    case 5: return ONE_OF(s, pads)(x, axis(s), integer(s), integer(s));
    case 6:
        return chance(s, 0.5) ? ag_cross(x, tensor(s))
                              : (chance(s, 0.5) ? ag_so3_exp : ag_so3_log)(x);
    case 7: return ag_cross_entropy_ignoring(x, index_tensor(s), integer(s));
    default: return ONE_OF(s, of_three)(x, tensor(s), tensor(s));
    }
}

static ag_tensor *movement(session *s, ag_tensor *x) {
    static ag_tensor *(*const on_axis[])(ag_tensor *, int) = {
        ag_cumsum,      ag_cumprod, ag_cummax,    ag_logcumsumexp, ag_softmax,
        ag_log_softmax, ag_squeeze, ag_unsqueeze, ag_flip};
    switch (between(s, 0, 22)) {
    case 1: return ag_transpose(x, axis(s), axis(s));
    case 2: return ag_reshape(x, chance(s, 0.5) ? ints(s, -1, 4) : shape(s));
    case 3: return ag_broadcast_to(x, shape(s));
    case 4: return ag_permute(x, ints(s, -1, 1));
    case 5: return ag_slice(x, axis(s), integer(s), integer(s), integer(s));
    case 6: return ag_narrow(x, axis(s), integer(s), integer(s));
    case 7: return ag_pad(x, axis(s), integer(s), integer(s));
    case 8: return ag_roll(x, integer(s), axis(s));
    case 9: return (chance(s, 0.5) ? ag_tril : ag_triu)(x, integer(s));
    case 10: return (chance(s, 0.5) ? ag_cat : ag_stack)(AG_LIST(x, tensor(s)), axis(s));
    case 11: return (chance(s, 0.5) ? ag_gather : ag_index_select)(x, index_tensor(s), axis(s));
    case 12: return ag_scatter_add(x, index_tensor(s), tensor(s), axis(s));
    case 13: return ag_index_add(x, index_tensor(s), tensor(s), axis(s));
    case 14: return ag_at(x, integer(s));
    case 15: return ag_cross_entropy(x, index_tensor(s));
    case 16:
    case 17:
    case 18:
    case 19: return order_or_geometry(s, x);
    default: return ONE_OF(s, on_axis)(x, axis(s));
    }
}

static ag_tensor *decomposition(session *s, ag_tensor *x) {
    static ag_code (*const of_two[])(ag_tensor *, ag_tensor **, ag_tensor **) = {ag_eigh, ag_qr,
                                                                                 ag_slogdet};
    ag_tensor *y[3];
    if (chance(s, 0.25)) return ag_svd(x, y, y + 1, y + 2), y[between(s, 0, 2)];
    return ONE_OF(s, of_two)(x, y, y + 1), y[between(s, 0, 1)];
}

static ag_tensor *summation(session *s, ag_tensor *x) {
    static const char *const pieces[] = {"",    "i",    "j",    "ij", "ii", "...",
                                         "...", "...i", "j...", ".",  ","};
    const char *first = ONE_OF(s, pieces), *second = ONE_OF(s, pieces), *result = ONE_OF(s, pieces);
    char spec[32];
    snprintf(spec, sizeof spec, "%s,%s%s%s", first, second, chance(s, 0.9) ? "->" : "-", result);
    return ag_einsum(spec, AG_LIST(x, tensor(s)));
}

static ag_tensor *fourier(session *s, ag_tensor *x) {
    static ag_tensor *(*const along[])(ag_tensor *, int) = {ag_fft, ag_ifft, ag_rfft};
    return chance(s, 0.25) ? ag_irfft(x, axis(s), between(s, -1, 9)) : ONE_OF(s, along)(x, axis(s));
}

static ag_tensor *matrices(session *s, ag_tensor *x) {
    static unary_op *const of_one[] = {ag_copy,   ag_diagonal,  ag_diag_embed, ag_cholesky,
                                       ag_logdet, ag_ones_like, ag_inv,        ag_det,
                                       ag_expm,   ag_sqrtm,     ag_logm,       ag_polar};
    switch (between(s, 0, 11)) {
    case 0: return ag_matmul(x, tensor(s));
    case 1: return ag_solve(x, tensor(s));
    case 2: return ag_solve_triangular(x, tensor(s), chance(s, 0.5));
    case 3: return ag_lstsq(x, tensor(s));
    case 4: return decomposition(s, x);
    case 5: return summation(s, x);
    case 6: return fourier(s, x);
    case 7: return ag_attention(x, chance(s, 0.5) ? x : tensor(s), tensor(s), chance(s, 0.5));
    default: return ONE_OF(s, of_one)(x);
    }
}

static ag_tensor *image(session *s, ag_tensor *x) {
    while (x && ag_rank(x) < 4 && !chance(s, 0.02)) x = ag_unsqueeze(x, chance(s, 0.2) ? -1 : 0);
    return x;
}

static int64_t setting(session *s) { return chance(s, 0.25) ? integer(s) : 0; }

static ag_tensor *windows(session *s, ag_tensor *x) {
    if (chance(s, 0.1))
        return ag_conv1d(x, tensor(s),
                         (ag_conv1d_options){setting(s), setting(s), setting(s), setting(s)});
    if (chance(s, 0.1))
        return ag_conv3d(ag_unsqueeze(image(s, x), 0), ag_unsqueeze(image(s, tensor(s)), 0),
                         (ag_conv3d_options){{setting(s)}, {setting(s)}, {setting(s)}, setting(s)});
    if (chance(s, 0.5)) {
        ag_conv_options options = {{setting(s), setting(s)},
                                   {setting(s), setting(s)},
                                   {setting(s), setting(s)},
                                   setting(s)};
        return (chance(s, 0.5) ? ag_conv2d : ag_conv_transpose2d)(image(s, x), image(s, tensor(s)),
                                                                  options);
    }
    ag_pool_options options = {
        {1, chance(s, 0.5) ? integer(s) : 2}, {setting(s), setting(s)}, {setting(s), setting(s)}};
    return (chance(s, 0.5) ? ag_max_pool2d : ag_avg_pool2d)(image(s, x), options);
}

static ag_tensor *formula(session *s, ag_tensor *x) {
    static const char *const texts[] = {"x * y + 1", "x[1] > 0 ? y : -x", "sum(x, 3)", "x +", "z",
                                        NULL};
    static const char *const names[] = {"x, y", "x, y", "x, y", "x, x", "x", "", NULL};
    ag_tensor *y = tensor(s);
    if (chance(s, 0.3)) return AG_MATH(x[-1] / y, x, y);
    return ag_math(x ? ag_context_of(x) : s->ctx, ONE_OF(s, texts), ONE_OF(s, names),
                   AG_LIST(x, y));
}

ag_tensor *any_op(session *s, ag_tensor *x) {
    static ag_tensor *(*const families[])(session *, ag_tensor *) = {
        elementwise, elementwise, elementwise, reduction, movement,
        movement,    matrices,    windows,     formula};
    ag_tensor *y = ONE_OF(s, families)(s, x);
    REQUIRE(!x || y || has_failed(s), "NULL without an error");
    REQUIRE(!y || !ag_status(ag_context_of(y)), "a result and an error");
    return ag_count(y) < 300 ? y : x;
}

void apply_op(session *s) { keep(s, any_op(s, tensor(s))); }

static ag_tensor *view(session *s, ag_tensor *x) {
    switch (between(s, 0, 3)) {
    case 1: return ag_flip(x, axis(s));
    case 2: return ag_transpose(x, 0, -1);
    case 3: return ag_narrow(x, axis(s), between(s, 0, 1), between(s, 1, 3));
    default: return x;
    }
}

/* A result is the same when it is written over a view of its own operands. */
void write_over_input(session *s) {
    ag_tensor *x = tensor(s), *a = view(s, x), *b = view(s, x), *target = view(s, x);
    binary_op *op = ONE_OF(s, binary);
    ag_tensor *expected = ag_copy(op(a, b));
    if (chance(s, 0.3)) {
        expected = ag_copy(ag_broadcast_to(a, ag_shape_of(target)));
        ag_write(target, a);
    } else {
        op(ag_into(target, a), b);
    }
    if (expected && target) require_same(s, target, expected, "an output over its input");
}
