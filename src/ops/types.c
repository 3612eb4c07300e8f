/* Casts, the parts of complex numbers, and stop_gradient. */
#include "core/evaluate.h"
#include "ops/elementwise.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"

static ag_kernel *cast_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)op;
    return ag_cast_kernel(from, to);
}

static ag_kernel *conj_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)op, (void)to;
    return ag_conj_kernel(from);
}

static ag_kernel *imag_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)op, (void)to;
    return ag_imag_kernel(from);
}

static ag_kernel *complex_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)op, (void)from;
    return ag_complex_kernel(to);
}

static void pull_cast(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_convert(p->cotangent[0], p->in_type[0].dtype);
}

static void pull_conj(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_conj(p->cotangent[0]);
}

static void pull_imag(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_complex(0, p->cotangent[0]);
}

static void pull_complex(const ag_pull *p, ag_tensor **gradient) {
    if (p->wanted[0]) gradient[0] = ag_sum_to(ag_real(p->cotangent[0]), p->in_type[0]);
    if (p->wanted[1]) gradient[1] = ag_sum_to(ag_imag(p->cotangent[0]), p->in_type[1]);
}

#define LINEAR(text, ...)                                                                          \
    {                                                                                              \
        .name = #text, .family = AG_ELEMENTWISE, .kernel = text##_kernel, .push = ag_linear_push,  \
        .pull = pull_##text, .batch = ag_batch_elementwise, __VA_ARGS__                            \
    }
const ag_op ag_cast_op = LINEAR(cast, .opcode = AG_OP_CAST, .sets_type = true),
            ag_complex_op = LINEAR(complex, .opcode = AG_OP_COMPLEX);
static const ag_op conj_op = LINEAR(conj, .opcode = AG_OP_CONJ, .steep = &ag_reach_unchanged);

/* A part of a complex tensor is a view of it. The kernel serves plans and targets. */
static void view_part(const ag_step *step, ag_tensor **out) {
    ag_tensor *z = step->in.at[0];
    int64_t stride[AG_RANK_CAPACITY];
    for (int d = 0; d < z->rank; d++) stride[d] = 2 * z->stride[d];
    char *data = z->count ? z->data + step->op->rule * ag_dtype_size(step->type->dtype) : z->data;
    out[0] = ag_tensor_on(step->ctx, step->type[0], stride, data, z->memory);
}

#define PART(text, like, place)                                                                    \
    {                                                                                              \
        .name = (text), .family = AG_ELEMENTWISE, .rule = (place),                                 \
        .opcode = (place) ? AG_OP_IMAG : AG_OP_CAST, .kernel = like##_kernel, .expand = view_part, \
        .push = ag_linear_push, .pull = pull_##like, .batch = ag_batch_elementwise                 \
    }
const ag_op ag_real_op = PART("real", cast, 0), ag_imag_op = PART("imag", imag, 1);

ag_tensor *ag_convert(ag_tensor *x, ag_dtype dtype) {
    if (!x || x->dtype == dtype) return x;
    if (x->weak && !x->level && x->dtype == AG_F64 && !x->rank && ag_header_of(x->memory)->constant)
        return ag_constant(x->ctx, ag_retyped(x->type, dtype), *(const double *)x->data);
    ag_tensor *y = ag_apply(&ag_cast_op, AG_LIST(x), ag_retyped(x->type, dtype), AG_NO_ATTR);
    return dtype == AG_F64 && !ag_is_floating(x->dtype) ? ag_weaken(y) : y;
}

/* Where the op changes nothing, the operand itself will do. */
static ag_tensor *apply_unless(bool needless, ag_mapping *m, const ag_op *op, ag_dtype dtype) {
    if (needless && !m->target) return m->in[0];
    return ag_mapping_apply(m, needless ? &ag_cast_op : op, dtype);
}

ag_tensor *ag_cast(ag_tensor *x, ag_dtype dtype) {
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, "cast", operands) ||
        !ag_check_type(m.ctx, "cast", operands, (ag_type){dtype, 0, NULL}))
        return NULL;
    if (ag_is_complex(x->dtype) && !ag_is_complex(dtype))
        return ag_error(m.ctx, AG_ERROR_TYPE, "cast", operands,
                        "a cast to %s would drop the imaginary part; use ag_real",
                        ag_dtype_name(dtype));
    return apply_unless(x->dtype == dtype && !x->weak, &m, &ag_cast_op, dtype);
}

ag_tensor *ag_conj(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, "conj", operands)) return NULL;
    return apply_unless(!ag_is_complex(x->dtype), &m, &conj_op, x->dtype);
}

ag_tensor *ag_real(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, "real", operands)) return NULL;
    return apply_unless(!ag_is_complex(x->dtype), &m, &ag_real_op, ag_real_dtype(x->dtype));
}

ag_tensor *ag_imag(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, "imag", operands)) return NULL;
    if (!ag_is_complex(x->dtype)) return ag_mapping_end(&m, ag_constant_like(x, x->type, 0));
    return ag_mapping_apply(&m, &ag_imag_op, ag_real_dtype(x->dtype));
}

ag_tensor *(ag_complex)(ag_tensor *real, ag_tensor *imaginary) {
    AG_HOLD_FOR_OP(real);
    ag_mapping m;
    ag_list operands = AG_LIST(real, imaginary);
    if (!ag_mapping_begin(&m, "complex", operands) || !ag_check_real("complex", operands))
        return NULL;
    ag_dtype dtype = ag_floating(ag_promoted(operands));
    ag_mapping_convert(&m, 0, dtype);
    return ag_mapping_apply(&m, &ag_complex_op, dtype == AG_F32 ? AG_C64 : AG_C128);
}

ag_tensor *ag_complex_abs(ag_list in, ag_ints attr) {
    (void)attr;
    return ag_hypot(ag_real(in.at[0]), ag_imag(in.at[0]));
}

/* z / |z| is the gradient of |z|, whose rule stays right where |z| overflows. */
ag_tensor *ag_complex_sign(ag_list in, ag_ints attr) {
    (void)attr;
    ag_tensor *re = ag_real(in.at[0]), *im = ag_imag(in.at[0]), *one = ag_scalar_like(re, 1);
    return ag_complex(ag_binary_da(AG_RULE_hypot, re, im, NULL, one),
                      ag_binary_db(AG_RULE_hypot, re, im, NULL, one));
}

ag_tensor *ag_stop_gradient(ag_tensor *x) {
    static const ag_op op = {
        .name = "stop_gradient", .view = ag_same_view, .batch = ag_batch_leading};
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, op.name, operands)) return NULL;
    return ag_mapping_end(&m, ag_apply(&op, ag_mapping_operands(&m), x->type, AG_NO_ATTR));
}
