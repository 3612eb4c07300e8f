/* Finding out which tensors are steep; steep.h says what for. */
#include "ops/steep.h"

#include "core/evaluate.h"
#include "ops/elementwise.h"
#include "ops/placing.h"
#include "ops/recorded.h"

#include <ambigrad/scalar/zeros.h>

#include <math.h>
#include <string.h>

/* Elements that are tested at a time, on the stack. */
#define STRETCH 512

/* The different elements of a plain tensor, without gaps. */
static ag_tensor *densely(ag_tensor *x) {
    if (x->row_major) return x;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < x->rank; d++) shape[d] = x->stride[d] ? x->shape[d] : 1;
    x = ag_tensor_on(x->ctx, (ag_type){x->dtype, x->rank, shape}, x->stride, x->data, x->memory);
    return !x || x->row_major ? x : ag_dense_copy(x);
}

/* Whether an element equals `*number`, or without one, is not finite. */
static bool any_element(const ag_tensor *x, const double *number) {
    _Alignas(AG_ALIGNMENT) double wanted[2], difference[2 * STRETCH];
    char found[STRETCH];
    if (number) ag_cast_kernel(AG_F64, x->dtype)(1, (char *[]){(char *)number, (char *)wanted}, 0);
    ag_kernel *compare = ag_comparison_kernel(number ? AG_RULE_eq : AG_RULE_ne, x->dtype);
    for (int64_t start = 0; start < x->count; start += STRETCH) {
        int64_t n = ag_min64(STRETCH, x->count - start);
        char *at = x->data + start * ag_dtype_size(x->dtype), *own = (char *)difference;
        if (!number) ag_binary_kernel(AG_RULE_sub, x->dtype)(n, (char *[]){at, at, own}, 0);
        compare(n, (char *[]){number ? at : own, number ? (char *)wanted : own, found},
                number ? 2 : 0);
        if (memchr(found, 1, (size_t)n)) return true;
    }
    return false;
}

static bool may_have_element(ag_tensor *x, const double *number) {
    if (!x || !x->count) return false;
    ag_dtype dtype = x->dtype;
    while (x->value) x = x->value;
    if (x->level) return !(number && *number <= 0 && ag_is_known_positive(x));
    /* The level that finds sparsity wraps sets, and no zero of a slope changes a pattern. */
    if (x->dtype != dtype) return false;
    x = densely(x);
    return x && any_element(x, number);
}

bool ag_may_hold(ag_tensor *x, double number) { return may_have_element(x, &number); }
bool ag_may_be_non_finite(ag_tensor *x) { return may_have_element(x, NULL); }

double ag_known_number(ag_tensor *x) {
    double number = NAN;
    x = ag_current(x);
    if (!x->level && x->count == 1 && !ag_is_complex(x->dtype))
        ag_cast_kernel(x->dtype, AG_F64)(1, (char *[]){x->data, (char *)&number}, 0);
    return number;
}

bool ag_is_differentiated(const ag_tensor *x) {
    for (; x && x->level; x = x->value)
        if (!x->level->ended && !x->level->kind->hides_value) return true;
    return false;
}

/* Whether a step can make some elements of a steep operand constant. */
static bool masks(const ag_step *step) {
    const ag_op *op = step->op;
    if (op->family == AG_UNARY) return AG_UNARY_HAS_FLAT_PIECE_(AG_RULE_, op->rule);
    if (op->family != AG_BINARY) return op == &ag_where_op || op == &ag_overwrite_op;
    for (int k = 0; AG_IS_PRODUCT_(AG_RULE_, op->rule) && k < 2; k++)
        if (!step->in.at[k]->steepness) return ag_may_hold(step->in.at[k], 0);
    return AG_BINARY_HAS_FLAT_PIECE_(AG_RULE_, op->rule);
}

static ag_steepness steepness_after(const ag_step *step) {
    for (int k = 0; k < step->in.count; k++)
        if (step->in.at[k]->steepness == AG_STEEP_BUT_MASKED) return AG_STEEP_BUT_MASKED;
    return masks(step) ? AG_STEEP_BUT_MASKED : AG_STEEP;
}

void ag_mark_steep(ag_tensor *result, const ag_step *step) {
    ag_steepness steepness = steepness_after(step);
    for (; ag_is_differentiated(result); result = result->value)
        if (result->steepness < steepness) result->steepness = steepness;
}
