/* Every elementwise kernel gives, for each length, splat pattern and set of optional operands, and
 * in place too, what it gives element by element; and it writes nothing past its end. */
#include "kernels/elementwise.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

enum { most_args = 6, longest = 149, room = (longest + 4) * 16, untouched = 0x5A };

typedef struct {
    ag_kernel *kernel;
    int inputs, outputs;
    ag_dtype dtype[most_args];
    unsigned absent; /* the operands that are NULL */
} signature;

static void fill(rng *r, ag_dtype dtype, char *data) {
    static const double special[] = {0, 1, -1, 2, 0.5, INFINITY, -INFINITY, NAN, 1e30, -90, 1e-40};
    for (int k = 0; k < (ag_is_complex(dtype) ? 2 : 1) * longest; k++) {
        double x = random_chance(r, 0.1) ? RANDOM_ITEM(r, special) : random_real(r, -3, 3);
        if (dtype == AG_BOOL)
            data[k] = (char)(x > 0);
        else if (dtype == AG_I64)
            ((int64_t *)data)[k] = random_int(r, -3, 3);
        else if (ag_real_dtype(dtype) == AG_F32)
            ((float *)data)[k] = (float)x;
        else
            ((double *)data)[k] = x;
    }
}

static bool same(ag_dtype dtype, const char *a, const char *b) {
    if (!ag_is_floating(dtype)) return memcmp(a, b, ag_dtype_size(dtype)) == 0;
    for (int k = 0; k <= ag_is_complex(dtype); k++) {
        bool narrow = ag_real_dtype(dtype) == AG_F32;
        double x = narrow ? ((const float *)a)[k] : ((const double *)a)[k];
        double y = narrow ? ((const float *)b)[k] : ((const double *)b)[k];
        if (x != y && !(isnan(x) && isnan(y))) return false;
    }
    return true;
}

static bool agrees(const signature *s, char *const *input, int64_t n, unsigned splat,
                   bool in_place) {
    _Alignas(16) char result[most_args][room], single[most_args][16];
    int count = s->inputs + s->outputs, last = count - 1;
    char *arg[most_args] = {0}, *one[most_args] = {0};
    memset(result, untouched, sizeof result);
    for (int k = 0; k < count; k++)
        if (!(s->absent >> k & 1))
            arg[k] = k < s->inputs ? input[k] : result[k] + ag_dtype_size(s->dtype[k]);
    if (in_place) arg[0] = memcpy(arg[last], input[0], n * ag_dtype_size(s->dtype[0]));
    s->kernel(n, arg, splat);
    for (int64_t i = 0; i <= n; i++) {
        for (int k = 0; k < count; k++) {
            int64_t at = splat >> k & 1 ? 0 : i * ag_dtype_size(s->dtype[k]);
            if (arg[k]) one[k] = k < s->inputs ? input[k] + at : single[k];
        }
        if (i < n) s->kernel(1, one, 0);
        for (int k = s->inputs; k < count; k++) {
            if (!arg[k]) continue;
            const char *got = arg[k] + i * ag_dtype_size(s->dtype[k]);
            if (i < n ? !same(s->dtype[k], got, single[k]) : *got != untouched) return false;
        }
    }
    return true;
}

static void check(const char *family, int rule, signature s) {
    static const int64_t lengths[] = {0, 1,  2,  3,  4,  5,  6,  7,      8,
                                      9, 15, 16, 31, 32, 35, 64, longest};
    static rng r = {1};
    _Alignas(16) char data[4][room];
    char *input[4] = {0};
    if (!s.kernel) return;
    for (int k = 0; k < s.inputs; k++) {
        input[k] = data[k] + ag_dtype_size(s.dtype[k]);
        fill(&r, s.dtype[k], input[k]);
    }
    for (unsigned splat = 0; splat < 1U << s.inputs; splat++)
        for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
            bool fits = !(splat & 1) && s.dtype[0] == s.dtype[s.inputs + s.outputs - 1];
            if (!agrees(&s, input, lengths[k], splat, false) ||
                (fits && !agrees(&s, input, lengths[k], splat, true)))
                cr_assert_fail("%s %d, type %d, n = %d, splat %u, absent %u", family, rule,
                               s.dtype[0], (int)lengths[k], splat, s.absent);
        }
}

Test(loops, unary_rules) {
    for (ag_dtype t = 0; t < AG_DTYPE_COUNT; t++)
        for (int rule = 0; rule < AG_UNARY_RULE_COUNT; rule++) {
            check("unary", rule, (signature){ag_unary_kernel(rule, t), 1, 1, {t, t}, 0});
            for (int order = 1; order <= AG_COMPILED_ORDER; order++) {
                signature s = {ag_jet_kernel(rule, order, t), 2, order + 1, {t, t, t, t, t, t}, 0};
                for (s.absent = 0; s.absent <= 4; s.absent += 2) check("jet", rule, s);
            }
        }
}

Test(loops, binary_rules) {
    const unsigned absent[] = {0, 1U << 2, 1U << 3 | 1U << 4};
    for (ag_dtype t = 0; t < AG_DTYPE_COUNT; t++)
        for (int rule = 0; rule < AG_BINARY_RULE_COUNT; rule++) {
            check("binary", rule, (signature){ag_binary_kernel(rule, t), 2, 1, {t, t, t}, 0});
            for (int k = 0; k < 3; k++)
                check("dual", rule,
                      (signature){
                          ag_binary_dual_kernel(rule, t), 4, 2, {t, t, t, t, t, t}, absent[k]});
        }
}

Test(loops, comparisons_and_conversions) {
    for (ag_dtype t = 0; t < AG_DTYPE_COUNT; t++) {
        ag_dtype part = ag_real_dtype(t);
        for (int c = 0; c < AG_COMPARISON_COUNT; c++)
            check("comparison", c,
                  (signature){ag_comparison_kernel(c, t), 2, 1, {t, t, AG_BOOL}, 0});
        for (ag_dtype to = 0; to < AG_DTYPE_COUNT; to++)
            check("cast to", to, (signature){ag_cast_kernel(t, to), 1, 1, {t, to}, 0});
        check("where", 0, (signature){ag_where_kernel(t), 3, 1, {AG_BOOL, t, t, t}, 0});
        check("conj", 0, (signature){ag_conj_kernel(t), 1, 1, {t, t}, 0});
        check("imag", 0, (signature){ag_imag_kernel(t), 1, 1, {t, part}, 0});
        check("complex", 0, (signature){ag_complex_kernel(t), 2, 1, {part, part, t}, 0});
    }
}
