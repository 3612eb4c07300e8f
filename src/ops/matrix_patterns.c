/* The patterns of matrix products and of linear algebra. */
#include "kernels/linalg/factor.h"
#include "ops/matrix_op.h"

/* For each line: where it is not always zero, and the union of its sets. */
typedef struct {
    ag_lists *nonzero; /* empty for a line that is full */
    ag_set *all;
    bool *full;
} summary;

static summary summarise(ag_dependence *trace, ag_set_lines x, int64_t length) {
    ag_ctx *ctx = trace->step->ctx;
    summary s = {ag_lists_new(ctx), ag_scratch(ctx, sizeof(ag_set) * (size_t)x.count),
                 ag_scratch(ctx, (size_t)x.count)};
    for (int64_t i = 0; i < x.count && !ctx->status; i++) {
        const ag_set *line = x.at + i * x.apart;
        int64_t l = 0;
        while (l < length && line[l * x.stride] != AG_ALWAYS_ZERO) l++;
        s.full[i] = l == length;
        s.all[i] = ag_union_of(trace, line, length, x.stride);
        for (l = 0; !s.full[i] && l < length; l++)
            if (line[l * x.stride] != AG_ALWAYS_ZERO) ag_lists_add(s.nonzero, l);
        ag_lists_close(s.nonzero);
    }
    return s;
}

static void include_terms(ag_dependence *trace, const ag_set *a, int64_t a_stride, const ag_set *b,
                          int64_t b_stride, const ag_lists *positions, int64_t line) {
    AG_EACH_ITEM (l, positions, line) {
        if (a[*l * a_stride] == AG_ALWAYS_ZERO || b[*l * b_stride] == AG_ALWAYS_ZERO) continue;
        ag_include(trace, a[*l * a_stride]);
        ag_include(trace, b[*l * b_stride]);
    }
}

void ag_add_product_pattern(ag_dependence *trace, ag_set_lines a, ag_set_lines b, int64_t length,
                            ag_set *out) {
    ag_ctx *ctx = trace->step->ctx;
    size_t height = ctx->height;
    summary rows = summarise(trace, a, length), columns = summarise(trace, b, length);
    for (int64_t i = 0; i < a.count && !ctx->status; i++)
        for (int64_t j = 0; j < b.count; j++, out++) {
            ag_include(trace, *out);
            if (rows.full[i] && columns.full[j]) {
                ag_include(trace, rows.all[i]);
                ag_include(trace, columns.all[j]);
            } else {
                bool by_row =
                    columns.full[j] || (!rows.full[i] && ag_list_length(rows.nonzero, i) <
                                                             ag_list_length(columns.nonzero, j));
                include_terms(trace, a.at + i * a.apart, a.stride, b.at + j * b.apart, b.stride,
                              by_row ? rows.nonzero : columns.nonzero, by_row ? i : j);
            }
            *out = ag_united(trace);
        }
    ag_unwind(ctx, height, AG_EMPTY);
}

/* The matrix of an input that goes into matrix `number` of the result. */
static const ag_set *matrix_for(const ag_dependence *trace, int input, int64_t number) {
    ag_type own = trace->step->in.at[input]->type, result = trace->step->type[0];
    int64_t offset = 0, stride = own.shape[own.rank - 2] * own.shape[own.rank - 1];
    for (int d = own.rank - 3; d >= 0; number /= result.shape[d], stride *= own.shape[d--])
        offset += number % result.shape[d] % own.shape[d] * stride;
    return trace->in[input] + offset;
}

void ag_matmul_pattern(ag_dependence *trace) {
    ag_type type = trace->step->type[0];
    int64_t m = type.shape[type.rank - 2], n = type.shape[type.rank - 1];
    int64_t inner = trace->step->in.at[0]->shape[type.rank - 1];
    for (int64_t k = 0; k < ag_product(type.shape, type.rank - 2); k++)
        ag_add_product_pattern(trace, (ag_set_lines){matrix_for(trace, 0, k), m, inner, 1},
                               (ag_set_lines){matrix_for(trace, 1, k), n, 1, n}, inner,
                               trace->out[0] + k * m * n);
}

/* An unknown depends on the rows of `a` and `b` that substitution has passed; with LU, on all. */
void ag_solve_pattern(ag_dependence *trace) {
    ag_type type = trace->step->type[0];
    ag_factor_task task = trace->step->op->rule;
    int64_t n = type.shape[type.rank - 2], sides = type.shape[type.rank - 1];
    for (int64_t k = 0; k < ag_product(type.shape, type.rank - 2); k++) {
        const ag_set *a = matrix_for(trace, 0, k), *b = matrix_for(trace, 1, k);
        ag_set *x = trace->out[0] + k * n * sides;
        const ag_set *before = NULL;
        for (int64_t turn = 0; turn < n; turn++) {
            int64_t i = task == AG_SOLVE_UPPER ? n - 1 - turn : turn;
            int64_t first = task == AG_SOLVE_UPPER ? i : 0,
                    end = task == AG_SOLVE_LOWER ? i + 1 : n;
            ag_set row = ag_not_zero(ag_union_of(trace, a + i * n + first, end - first, 1));
            for (int64_t j = 0; j < sides; j++) {
                ag_set terms[] = {row, b[i * sides + j], before ? before[j] : AG_ALWAYS_ZERO};
                x[i * sides + j] = ag_union_of(trace, terms, 3, 1);
            }
            before = x + i * sides;
        }
        for (int64_t i = 0; task >= AG_SOLVE_LU && i < (n - 1) * sides; i++)
            x[i] = x[(n - 1) * sides + i % sides];
    }
}

void ag_cholesky_pattern(ag_dependence *trace) {
    ag_type type = trace->step->type[0];
    int64_t n = type.shape[type.rank - 1];
    for (int64_t start = 0; start < ag_elements(type); start += n * n) {
        const ag_set *a = trace->in[0] + start;
        ag_set *l = trace->out[0] + start;
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j <= i; j++) {
                ag_set terms[] = {AG_INDEPENDENT, a[i * n + j], l[j * n + j],
                                  j ? l[i * n + j - 1] : AG_ALWAYS_ZERO};
                l[i * n + j] = ag_union_of(trace, terms, 4, 1);
            }
    }
}

void ag_matrices_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_matrix_op *op = step->op->push == ag_push_matrices ? (const void *)step->op : NULL;
    const ag_tensor *a = step->in.at[0];
    int64_t count = ag_product(a->shape, a->rank - 2), n = a->shape[a->rank - 1];
    for (int64_t member = 0; member < count; member++) {
        for (int k = 0; k < step->in.count; k++) {
            int64_t size = step->in.at[k]->count / count;
            bool lower = op && ag_reads_lower(op, k);
            for (int64_t i = 0; i < size; i++)
                if (!lower || i % n <= i / n) ag_include(trace, trace->in[k][member * size + i]);
        }
        ag_set all = ag_not_zero(ag_united(trace));
        for (int k = 0; k < step->outputs; k++) {
            int64_t size = ag_elements(step->type[k]) / count;
            bool lower = op && op->triangles == AG_ALL_LOWER;
            for (int64_t i = 0; i < size; i++)
                if (!lower || i % n <= i / n) trace->out[k][member * size + i] = all;
        }
    }
}
