/* An assembly of many like parts, such as the entries of a sparse derivative. Parts that differ
 * only in their offsets share one loop, over tables of those. */
#include "export/graph.h"

#include <stdlib.h>

#define FEWEST_ALIKE 3

typedef struct {
    int number, base, rank;
    int64_t from, to; /* offsets in elements */
    /* Each has a last entry for the offset, as an axis of stride 1. */
    int64_t shape[AG_RANK_CAPACITY + 1], stride[2][AG_RANK_CAPACITY + 1];
} part;

static int by_layout(const part *a, const part *b) {
    if (a->base != b->base) return a->base - b->base;
    int order = memcmp(a->shape, b->shape, sizeof a->shape);
    return order ? order : memcmp(a->stride, b->stride, sizeof a->stride);
}

static int by_layout_and_number(const void *first, const void *second) {
    const part *a = first, *b = second;
    return by_layout(a, b) ? by_layout(a, b) : a->number - b->number;
}

static part part_of(const ag_graph_export *e, int number, const ag_domain *d) {
    ag_address at = ag_export_place(e, d->ref[1]->buffer);
    part p = {number, at.base, d->rank + 1,
              at.offset / ag_dtype_size(d->ref[1]->type.dtype) + d->offset[1],
              .to = d->offset[AG_DOMAIN_RESULT]};
    for (int a = 0; a <= d->rank; a++) {
        p.shape[a] = a < d->rank ? d->axis[a].size : 2;
        for (int k = 0; k < 2; k++) p.stride[k][a] = a < d->rank ? d->axis[a].stride[k] : 1;
    }
    return p;
}

/* The attributes are the number of parts, the tables of their two offsets, and whether they add. */
static void write_moves(ag_c_call *call) {
    const int64_t *attr = call->attr.at;
    ag_c_over_batch(call, call->out->type.rank - 1);
    ag_c_code(call, "for (long n = 0; n < %ld; n++) $y0[%s] %s $x0[%s];", (long)attr[0],
              ag_c_element(call->unit, (int)attr[2], AG_I64, "n"), attr[3] ? "+=" : "=",
              ag_c_element(call->unit, (int)attr[1], AG_I64, "n"));
}

static void write_alike(ag_graph_export *e, const ag_vertex *v, const part *p, int count) {
    ag_c_unit *u = e->unit;
    int64_t *from = ag_allocate(u->memory, 2L * count, sizeof *from);
    if (!from) return;
    for (int k = 0; k < count; k++) from[k] = p[k].from, from[count + k] = p[k].to;
    ag_type type = {v->out->type.dtype, p->rank, p->shape};
    ag_c_operand source = {type, p->stride[1], .at = {p->base, 0}};
    ag_c_operand target = {type, p->stride[AG_DOMAIN_RESULT], .at = ag_export_place(e, v->out)};
    ag_c_call call = {u,
                      &source,
                      &target,
                      1,
                      1,
                      .attr = AG_INTS(count, ag_c_table(u, AG_I64, from, count, false),
                                      ag_c_table(u, AG_I64, from + count, count, false),
                                      !v->attr.at[0])};
    ag_c_write_op(&call, ag_c_string(u, "%d parts of an assembly", count), write_moves);
}

const bool *ag_export_like_parts(ag_graph_export *e, const ag_vertex *v) {
    bool *written = ag_allocate_zeroed(e->unit->memory, v->inputs + 1L, sizeof *written);
    if (!written || v->kind != AG_ASSEMBLE || !ag_is_real_float(v->out->type.dtype)) return written;
    part *p = ag_allocate(e->unit->memory, v->inputs, sizeof *p);
    if (!p) return NULL;
    int count = 0;
    ag_domain d;
    for (int k = 0; k < v->inputs; k++)
        if (ag_domain_of(v, k, &d)) p[count++] = part_of(e, k, &d);
    qsort(p, (size_t)count, sizeof *p, by_layout_and_number);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && by_layout(&p[first], &p[end]) == 0) end++;
        if (end - first < FEWEST_ALIKE) continue;
        write_alike(e, v, p + first, end - first);
        for (int k = first; k < end; k++) written[p[k].number] = true;
    }
    return written;
}
