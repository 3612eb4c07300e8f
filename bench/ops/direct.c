#include "direct.h"

#include "support/timing.h"

#include <cblas.h>
#include <dnnl.h>
#include <math.h>

typedef struct {
    int64_t n;
    const void *a, *b;
    void *c;
} product;

static bool sgemm(void *user) {
    const product *p = user;
    return !dnnl_sgemm('N', 'N', p->n, p->n, p->n, 1, p->a, p->n, p->b, p->n, 0, p->c, p->n);
}

static bool dgemm(void *user) {
    const product *p = user;
    int n = (int)p->n;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, p->a, n, p->b, n, 0, p->c,
                n);
    return true;
}

double time_direct_matmul(ag_tensor *a, ag_tensor *b, void *result, double budget) {
    product p = {ag_size(a, 0), ag_data(a), ag_data(b), result};
    return measure(ag_dtype_of(a) == AG_F32 ? sgemm : dgemm, &p, budget).seconds;
}

enum { SOURCE, WEIGHTS, DESTINATION, ARRAYS };
static const dnnl_dims_t ones = {1, 1};

/* A handle in oneDNN 3, and a struct in oneDNN 2. */
typedef dnnl_memory_desc_t layout;

#if DNNL_VERSION_MAJOR >= 3
#define HANDLE(layout) (layout)
#define describe dnnl_memory_desc_create_with_tag
#define forget dnnl_memory_desc_destroy

static dnnl_status_t choose(dnnl_primitive_desc_t *chosen, dnnl_engine_t engine, layout *any) {
    return dnnl_convolution_forward_primitive_desc_create(
        chosen, engine, dnnl_forward_inference, dnnl_convolution_direct, any[SOURCE], any[WEIGHTS],
        NULL, any[DESTINATION], ones, NULL, ones, ones, NULL);
}
#else
#define HANDLE(layout) (&(layout))
#define describe dnnl_memory_desc_init_by_tag
#define forget(layout) ((void)0)

static dnnl_status_t choose(dnnl_primitive_desc_t *chosen, dnnl_engine_t engine, layout *any) {
    dnnl_convolution_desc_t op;
    dnnl_status_t status = dnnl_convolution_forward_desc_init(
        &op, dnnl_forward_inference, dnnl_convolution_direct, &any[SOURCE], &any[WEIGHTS], NULL,
        &any[DESTINATION], ones, ones, ones);
    return status ? status : dnnl_primitive_desc_create(chosen, &op, NULL, engine, NULL);
}
#endif

/* Each array is reordered between NCHW and the layout that oneDNN prefers, in every call. */
typedef struct {
    dnnl_stream_t stream;
    dnnl_primitive_t convolve, reorder[ARRAYS];
    dnnl_memory_t plain[ARRAYS], blocked[ARRAYS];
} convolution;

static bool reorder(const convolution *c, int k) {
    bool out = k == DESTINATION;
    dnnl_exec_arg_t args[] = {{DNNL_ARG_FROM, out ? c->blocked[k] : c->plain[k]},
                              {DNNL_ARG_TO, out ? c->plain[k] : c->blocked[k]}};
    return !dnnl_primitive_execute(c->reorder[k], c->stream, 2, args);
}

static bool convolve(void *user) {
    const convolution *c = user;
    dnnl_exec_arg_t args[] = {{DNNL_ARG_SRC, c->blocked[SOURCE]},
                              {DNNL_ARG_WEIGHTS, c->blocked[WEIGHTS]},
                              {DNNL_ARG_DST, c->blocked[DESTINATION]}};
    return reorder(c, SOURCE) && reorder(c, WEIGHTS) &&
           !dnnl_primitive_execute(c->convolve, c->stream, ARRAYS, args) &&
           reorder(c, DESTINATION) && !dnnl_stream_wait(c->stream);
}

static bool prepare_array(convolution *c, int k, dnnl_engine_t engine, dnnl_primitive_desc_t chosen,
                          layout *plain, void *data) {
    static const dnnl_query_t queries[] = {dnnl_query_src_md, dnnl_query_weights_md,
                                           dnnl_query_dst_md};
    __auto_type blocked = dnnl_primitive_desc_query_md(chosen, queries[k], 0);
    dnnl_primitive_desc_t step = NULL;
    bool out = k == DESTINATION;
    bool good = !dnnl_memory_create(&c->plain[k], HANDLE(*plain), engine, data) &&
                !dnnl_memory_create(&c->blocked[k], blocked, engine, DNNL_MEMORY_ALLOCATE) &&
                !dnnl_reorder_primitive_desc_create(&step, out ? blocked : HANDLE(*plain), engine,
                                                    out ? HANDLE(*plain) : blocked, engine, NULL) &&
                !dnnl_primitive_create(&c->reorder[k], step);
    dnnl_primitive_desc_destroy(step);
    return good;
}

double time_direct_conv2d(ag_tensor *a, ag_tensor *b, void *result, double budget) {
    dnnl_engine_t engine;
    if (ag_dtype_of(a) != AG_F32 || dnnl_engine_create(&engine, dnnl_cpu, 0)) return NAN;
    int64_t result_shape[] = {ag_size(a, 0), ag_size(b, 0), ag_size(a, 2), ag_size(a, 3)};
    const int64_t *shapes[] = {ag_shape_of(a).at, ag_shape_of(b).at, result_shape};
    void *data[] = {(void *)ag_data(a), (void *)ag_data(b), result};
    layout any[ARRAYS], plain[ARRAYS];
    for (int k = 0; k < ARRAYS; k++) {
        describe(&any[k], 4, shapes[k], dnnl_f32, dnnl_format_tag_any);
        describe(&plain[k], 4, shapes[k], dnnl_f32, dnnl_abcd);
    }
    convolution c = {0};
    dnnl_primitive_desc_t chosen = NULL;
    bool good = !dnnl_stream_create(&c.stream, engine, dnnl_stream_default_flags) &&
                !choose(&chosen, engine, any) && !dnnl_primitive_create(&c.convolve, chosen);
    for (int k = 0; good && k < ARRAYS; k++)
        good = prepare_array(&c, k, engine, chosen, &plain[k], data[k]);
    double seconds = good ? measure(convolve, &c, budget).seconds : NAN;

    for (int k = 0; k < ARRAYS; k++) {
        dnnl_primitive_destroy(c.reorder[k]);
        dnnl_memory_destroy(c.plain[k]);
        dnnl_memory_destroy(c.blocked[k]);
        forget(any[k]);
        forget(plain[k]);
    }
    dnnl_primitive_destroy(c.convolve);
    dnnl_primitive_desc_destroy(chosen);
    dnnl_stream_destroy(c.stream);
    dnnl_engine_destroy(engine);
    return seconds;
}
