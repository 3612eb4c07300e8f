#include "routes.h"

#include <string.h>

tensors joined(ag_list first, ag_list second) {
    tensors both = {.count = 0};
    for (int k = 0; k < first.count; k++) both.at[both.count++] = first.at[k];
    for (int k = 0; k < second.count; k++) both.at[both.count++] = second.at[k];
    return both;
}

tensors call_all(ag_fn *f, ag_list in) {
    tensors out = {.count = ag_result_count(f)};
    ag_call(f, in, (ag_slots){out.at, out.count});
    return out;
}

static ag_list tangents(const route_stage *s, ag_list in) {
    return (ag_list){in.at + s->program->input_count, s->program->wrt_count};
}

static ag_list cotangent(ag_list in) { return (ag_list){in.at + in.count - 1, 1}; }

/* Calls a transform of the inner function with `seeds` as further inputs, and keeps either the
 * inner function's own results or those that follow them. */
static void run(const route_stage *s, ag_fn *transformed, ag_list in, ag_list seeds, bool own,
                ag_tensor **out) {
    tensors all = joined(in, seeds), results = call_all(transformed, list_of(&all));
    int values = ag_result_count(s->inner);
    for (int k = own ? 0 : values; k < (own ? values : results.count); k++) *out++ = results.at[k];
}

#define SEEDED_STAGE(name, transform, wrt, seeds, own)                                             \
    static void name(ag_list in, ag_tensor **out, void *user) {                                    \
        const route_stage *s = user;                                                               \
        run(s, transform(s->inner, wrt), in, seeds, own, out);                                     \
    }
SEEDED_STAGE(forward, ag_jvp, program_wrt(s->program), tangents(s, in), false)
SEEDED_STAGE(forward_value, ag_jvp, program_wrt(s->program), tangents(s, in), true)
SEEDED_STAGE(reverse, ag_vjp, program_wrt(s->program), cotangent(in), false)
SEEDED_STAGE(reverse_value, ag_vjp, program_wrt(s->program), cotangent(in), true)
SEEDED_STAGE(reverse_from_tangents, ag_vjp, program_wrt(s->program), tangents(s, in), false)
SEEDED_STAGE(transposed, ag_vjp, AG_WRT(in.count - 1), tangents(s, in), false)

static void highest_derivatives(const route_stage *s, int order, ag_list in, ag_tensor **out) {
    tensors all = joined(in, tangents(s, in));
    tensors results = call_all(ag_taylor(s->inner, program_wrt(s->program), order), list_of(&all));
    for (int k = order * ag_result_count(s->inner); k < results.count; k++) *out++ = results.at[k];
}
static void taylor_1(ag_list in, ag_tensor **out, void *s) { highest_derivatives(s, 1, in, out); }
static void taylor_3(ag_list in, ag_tensor **out, void *s) { highest_derivatives(s, 3, in, out); }

static void duals_by_hand(ag_list in, ag_tensor **out, void *user) {
    const route_stage *s = user;
    ag_ints wrt = program_wrt(s->program);
    tensors x = joined(in, AG_EMPTY);
    ag_duals *duals = ag_duals_begin(ag_context_of(in.at[0]));
    for (int k = 0; k < wrt.count; k++)
        x.at[wrt.at[k]] = ag_make_dual(duals, x.at[wrt.at[k]], tangents(s, in).at[k]);
    *out = ag_tangent(duals, ag_eval(s->inner, list_of(&x)));
    ag_duals_end(duals);
}

static void tape_by_hand(ag_list in, ag_tensor **out, void *user) {
    const route_stage *s = user;
    ag_ints wrt = program_wrt(s->program);
    tensors x = joined(in, AG_EMPTY);
    ag_tape *tape = ag_tape_begin(ag_context_of(in.at[0]));
    for (int k = 0; k < wrt.count; k++) x.at[wrt.at[k]] = ag_watch(tape, x.at[wrt.at[k]]);
    ag_backward(tape, ag_eval(s->inner, list_of(&x)), cotangent(in).at[0]);
    for (int k = 0; k < wrt.count; k++) out[k] = ag_gradient(tape, x.at[wrt.at[k]]);
}

/* A block of the Jacobian as an f64 matrix, and a direction as an f64 vector. */
static ag_tensor *flat(ag_tensor *x, ag_ints shape) {
    return ag_reshape(ag_cast(x, AG_F64), shape);
}

static ag_tensor *shaped_like(ag_tensor *model, ag_tensor *x) {
    return ag_cast(ag_reshape(x, ag_shape_of(model)), ag_dtype_of(model));
}

static void forward_jacobian(ag_list in, ag_tensor **out, void *user) {
    const route_stage *s = user;
    tensors blocks = call_all(ag_jacobian(s->inner, program_wrt(s->program), AG_FORWARD), in);
    ag_tensor *w = cotangent(in).at[0], *sum = NULL;
    for (int k = 0; k < blocks.count; k++) {
        ag_tensor *v = tangents(s, in).at[k];
        ag_tensor *term = ag_matmul(flat(blocks.at[k], AG_SHAPE(ag_count(w), ag_count(v))),
                                    flat(v, AG_SHAPE(ag_count(v))));
        sum = k ? ag_add(sum, term) : term;
    }
    *out = shaped_like(w, sum);
}

static void reverse_jacobian(ag_list in, ag_tensor **out, void *user) {
    const route_stage *s = user;
    tensors blocks = call_all(ag_jacobian(s->inner, program_wrt(s->program), AG_REVERSE), in);
    ag_tensor *w = cotangent(in).at[0];
    for (int k = 0; k < blocks.count; k++) {
        ag_tensor *v = tangents(s, in).at[k];
        out[k] = shaped_like(v, ag_matmul(flat(w, AG_SHAPE(ag_count(w))),
                                          flat(blocks.at[k], AG_SHAPE(ag_count(w), ag_count(v)))));
    }
}

static ag_tensor *weighted_sum(ag_list in, void *user) {
    const route_stage *s = user;
    ag_tensor *terms = ag_mul(ag_conj(cotangent(in).at[0]), ag_eval(s->inner, in));
    return ag_real(ag_sum(terms, AG_ALL_AXES));
}

static void hessian_product(ag_list in, ag_tensor **out, void *user) {
    const route_stage *s = user;
    ag_ints wrt = program_wrt(s->program);
    ag_fn *hvp = ag_hvp(ag_function(ag_context_of(in.at[0]), weighted_sum, user), wrt);
    tensors all = joined(in, tangents(s, in)), results = call_all(hvp, list_of(&all));
    for (int k = 0; k < wrt.count; k++) out[k] = results.at[wrt.count + k];
}

ag_fn *route_function(program *p, const char *stages, route_stage *memory) {
    static ag_body_n *const bodies[] = {
        ['f'] = forward,          ['r'] = reverse,          ['R'] = reverse_from_tangents,
        ['t'] = transposed,       ['d'] = duals_by_hand,    ['b'] = tape_by_hand,
        ['F'] = forward_jacobian, ['B'] = reverse_jacobian, ['h'] = hessian_product,
        ['p'] = forward_value,    ['q'] = reverse_value,    ['1'] = taylor_1,
        ['3'] = taylor_3};
    ag_fn *f = program_function(p);
    for (; *stages; stages++, memory++) {
        *memory = (route_stage){p, f};
        int results = strchr("rRbBh", *stages) ? p->wrt_count
                      : *stages == 't'         ? 1
                                               : ag_result_count(f);
        f = *stages == 'c' ? ag_compile(f)
                           : ag_function_n(p->ctx, bodies[(int)*stages], results, memory);
    }
    return f;
}
