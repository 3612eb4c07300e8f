/* Times our matrix product beside oneDNN's and the BLAS's on one thread, and prints their shares of
 * the peak rate as a Markdown table. kernels/linalg/gemm.c chooses among them by these figures. */
#include "kernels/linalg/gemm.h"
#include "support/peak.h"
#include "support/timing.h"

#include <ambigrad/ambigrad.h>

#include <cblas.h>
#include <dnnl.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: products [REGEX]\n"
    "  REGEX  picks rows by their names, TYPE/MxKxN/LAYOUT. In LAYOUT, n is a row-major operand\n"
    "         and t a transposed one.\n";

/* m, k and n. */
static const int shapes[][3] = {
    {8, 8, 8},          {16, 16, 16},       {32, 32, 32},       {64, 64, 64},
    {128, 128, 128},    {256, 256, 256},    {512, 512, 512},    {1023, 1023, 1023},
    {1024, 1024, 1024}, {1025, 1025, 1025}, {2048, 2048, 2048}, {4096, 64, 64},
    {64, 64, 4096},     {64, 4096, 64},     {16, 1024, 1024},   {1024, 1024, 16},
    {1024, 16, 1024},   {128, 784, 512},    {784, 128, 512},    {128, 512, 784},
    {2048, 128, 384},   {2048, 384, 128},   {128, 2048, 384},   {128, 32, 128},
    {128, 128, 32},
};

typedef struct {
    ag_dtype dtype;
    ag_gemm product;
    bool a_transposed, b_transposed;
    void *scratch;
} problem;

static int leading(ag_matrix x) { return (int)ag_max64(x.row_stride, x.column_stride); }
static enum CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

static void by_own_kernel(const problem *p) {
    ag_products_of(p->dtype)->gemm(&p->product, p->scratch);
}

static void by_blas(const problem *p) {
    const ag_gemm *g = &p->product;
    int m = (int)g->m, n = (int)g->n, k = (int)g->k;
    if (p->dtype == AG_F32)
        cblas_sgemm(CblasRowMajor, flag(p->a_transposed), flag(p->b_transposed), m, n, k, 1,
                    (const float *)g->a.data, leading(g->a), (const float *)g->b.data,
                    leading(g->b), 0, (float *)g->c, n);
    else
        cblas_dgemm(CblasRowMajor, flag(p->a_transposed), flag(p->b_transposed), m, n, k, 1,
                    (const double *)g->a.data, leading(g->a), (const double *)g->b.data,
                    leading(g->b), 0, (double *)g->c, n);
}

static void by_onednn(const problem *p) {
    const ag_gemm *g = &p->product;
    if (dnnl_sgemm(p->a_transposed ? 'T' : 'N', p->b_transposed ? 'T' : 'N', g->m, g->n, g->k, 1,
                   (const float *)g->a.data, leading(g->a), (const float *)g->b.data, leading(g->b),
                   0, (float *)g->c, g->n) != dnnl_success)
        fputs("oneDNN has failed\n", stderr), exit(1);
}

static void *allocate(int64_t bytes) {
    void *block = aligned_alloc(AG_ALIGNMENT, ag_round_up(bytes, AG_ALIGNMENT));
    if (!block) perror("products"), exit(1);
    return block;
}

/* Small whole numbers, so that all sides must agree exactly. */
static ag_matrix matrix_new(ag_dtype dtype, int64_t rows, int64_t columns, bool transposed) {
    void *data = allocate(rows * columns * ag_dtype_size(dtype));
    for (int64_t i = 0; i < rows * columns; i++) {
        if (dtype == AG_F32)
            ((float *)data)[i] = (float)(1 + i % 7);
        else
            ((double *)data)[i] = (double)(1 + i % 7);
    }
    return transposed ? (ag_matrix){data, 1, rows} : (ag_matrix){data, columns, 1};
}

static double peak_rate(ag_dtype dtype) {
    double start = seconds_now(), operations = run_at_peak(dtype, 50000);
    return operations / (seconds_now() - start);
}

/* The sides take turns with the peak's loop, since the clock varies; the best turn of each counts.
 * False if their results differ. */
static bool print_row(const char *name, problem *p) {
    static void (*const sides[])(const problem *) = {by_own_kernel, by_blas, by_onednn};
    const ag_gemm *g = &p->product;
    int count = p->dtype == AG_F32 ? 3 : 2;
    int64_t bytes = g->m * g->n * ag_dtype_size(p->dtype);
    char *results = allocate(count * ag_round_up(bytes, AG_ALIGNMENT));
    double operations = 2.0 * (double)(g->m * g->n * g->k), calls = ceil(1e7 / (operations + 1e4));
    double rate[3] = {0}, peak = 0, begun = seconds_now();
    bool agree = true;
    for (int turn = 0; turn < 3 || seconds_now() - begun < 0.02; turn++)
        for (int side = 0; side < count; side++) {
            p->product.c = results + side * ag_round_up(bytes, AG_ALIGNMENT);
            double start = seconds_now();
            for (int call = 0; call < calls; call++) sides[side](p);
            rate[side] = fmax(rate[side], calls * operations / (seconds_now() - start));
            peak = fmax(peak, peak_rate(p->dtype));
            agree &= turn > 0 || memcmp(results, g->c, bytes) == 0;
        }
    printf("| %s | %.0f | %.0f | %.0f | ", name, peak / 1e9, 100 * rate[0] / peak,
           100 * rate[1] / peak);
    if (count == 3) printf("%.0f ", 100 * rate[2] / peak);
    puts(agree ? "|" : "| the results differ");
    free(results);
    return agree;
}

static bool time_shape(const regex_t *pattern, ag_dtype dtype, const int *shape,
                       const char *layout) {
    char name[64];
    int m = shape[0], k = shape[1], n = shape[2];
    snprintf(name, sizeof name, "%s/%dx%dx%d/%s", ag_dtype_name(dtype), m, k, n, layout);
    if (!matches(pattern, name)) return true;
    problem p = {dtype, {m, n, k, .c_stride = n}, layout[0] == 't', layout[1] == 't', NULL};
    p.product.a = matrix_new(dtype, m, k, p.a_transposed);
    p.product.b = matrix_new(dtype, k, n, p.b_transposed);
    p.scratch = allocate(ag_gemm_scratch(dtype, &p.product));
    bool agree = print_row(name, &p);
    free((void *)p.product.a.data), free((void *)p.product.b.data), free(p.scratch);
    return agree;
}

int main(int argc, char **argv) {
    static const char *const layouts[] = {"nn", "nt", "tn"};
    if (argc > 2 || (argc == 2 && argv[1][0] == '-'))
        return print_usage(usage, strcmp(argv[1], "--help") == 0);
    regex_t pattern;
    compile_pattern(&pattern, argc == 2 ? argv[1] : "");
    omp_set_num_threads(1);
    printf("| %s | peak, GFLOP/s | ours, %% | BLAS, %% | oneDNN, %% |\n|---|--:|--:|--:|--:|\n",
           ag_instruction_set());
    bool agree = true;
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
        for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++)
            for (int layout = 0; layout < 3; layout++)
                agree &= time_shape(&pattern, dtype, shapes[shape], layouts[layout]);
    regfree(&pattern);
    return !agree;
}
