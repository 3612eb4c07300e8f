/* Implements domain.h. */
#include "export/domain.h"

#include "core/view.h"
#include "plan/groups.h"

static int indexed_axis(const ag_vertex *v) { return v->out->type.rank + (int)v->attr.at[0]; }

/* The constants of the graph are packed, so a buffer has just the elements of its view. */
static bool has_known_positions(const ag_vertex *v) {
    const ag_buffer *index = v->in[1]->buffer;
    uint64_t range = (uint64_t)v->in[0]->type.shape[indexed_axis(v)];
    bool known = index->origin == AG_FROM_CONSTANT;
    for (int64_t k = 0; known && k < index->count; k++)
        known = ((const uint64_t *)index->data)[k] < range;
    return known;
}

int ag_domains_of(const ag_vertex *v) {
    if (v->kind == AG_MAP || v->kind == AG_REDUCE) return 1;
    switch (v->op->family) {
    case AG_PRODUCT: return 1;
    case AG_ASSEMBLY: return (int)ag_max64(v->inputs, 1);
    case AG_GATHER: return has_known_positions(v);
    case AG_SCATTER: return 2 * has_known_positions(v);
    default: return 0;
    }
}

static void add_tensor(ag_domain *d, const ag_ref *ref, const int64_t *stride, int64_t offset) {
    int k = d->tensors++;
    d->ref[k] = ref;
    d->offset[k] = offset;
    for (int a = 0; a < d->rank; a++) d->axis[a].stride[k] = a < ref->type.rank ? stride[a] : 0;
}

static void add_view(ag_domain *d, const ag_ref *ref) {
    add_tensor(d, ref, ref->stride, ref->offset);
}

static void begin(ag_domain *d, ag_type box) {
    d->tensors = d->loops = 0;
    d->rank = box.rank;
    d->picked = (ag_domain_axis){0};
    for (int a = 0; a < box.rank; a++) d->axis[a] = (ag_domain_axis){.size = box.shape[a]};
}

static void reduction(const ag_vertex *v, ag_domain *d) {
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(v, stride);
    begin(d, v->domain);
    add_tensor(d, v->in[0], stride, 0);
    add_view(d, v->in[0]);
}

static void product(const ag_vertex *v, ag_domain *d) {
    const ag_ref *a = v->in[0], *b = v->in[1];
    int column = a->type.rank - 1, row = column - 1;
    begin(d, v->out->type);
    add_view(d, v->out->whole), add_view(d, a), add_view(d, b);
    d->axis[column].stride[1] = d->axis[row].stride[2] = 0;
    d->axis[d->rank++] =
        (ag_domain_axis){a->type.shape[column], .stride = {0, a->stride[column], b->stride[row]}};
}

static void part(const ag_vertex *v, int k, ag_domain *d) {
    const ag_ref *whole = v->out->whole, *x = v->in[k];
    int64_t stride[AG_RANK_CAPACITY];
    int64_t offset = ag_map_strides(ag_assembly_map(v->attr, whole->type.rank, k), whole->type.rank,
                                    whole->stride, x->type, stride);
    begin(d, x->type);
    add_tensor(d, x, stride, offset);
    add_view(d, x);
}

/* Tensor `moved` is the table of a gather, or the result of a scatter. */
static void at_positions(const ag_vertex *v, const ag_ref *operand, int moved, ag_domain *d) {
    int axis = indexed_axis(v);
    begin(d, v->in[1]->type);
    add_view(d, v->out->whole), add_view(d, operand), add_view(d, v->in[1]);
    d->picked.size = v->in[0]->type.shape[axis];
    d->picked.stride[moved] = d->axis[axis].stride[moved];
    d->axis[axis].stride[moved] = 0;
}

bool ag_domain_of(const ag_vertex *v, int k, ag_domain *d) {
    ag_family family = v->op->family;
    if (family == AG_ASSEMBLY && k == v->inputs) return false;
    if (v->kind == AG_REDUCE) {
        reduction(v, d);
    } else if (family == AG_PRODUCT) {
        product(v, d);
    } else if (family == AG_ASSEMBLY) {
        part(v, k, d);
    } else if (family == AG_GATHER) {
        at_positions(v, v->in[0], 1, d);
    } else if (family == AG_SCATTER && k == 1) {
        at_positions(v, v->in[2], AG_DOMAIN_RESULT, d);
    } else {
        begin(d, v->out->type);
        add_view(d, v->out->whole);
        for (int j = 0; j < (family == AG_SCATTER ? 1 : v->inputs); j++) add_view(d, v->in[j]);
    }
    d->ref[AG_DOMAIN_RESULT] = v->out->whole;
    int rank = d->rank;
    d->rank = 0;
    for (int a = 0; a < rank; a++)
        if (d->axis[a].size != 1) d->axis[d->rank++] = d->axis[a];
    return ag_domain_count(d) > 0;
}

int64_t ag_domain_count(const ag_domain *d) {
    int64_t count = 1;
    for (int a = 0; a < d->rank; a++)
        if (__builtin_mul_overflow(count, d->axis[a].size, &count)) return INT64_MAX;
    return count;
}

static ag_domain_axis piece(ag_domain_axis whole, int64_t size, int64_t inner) {
    whole.size = size;
    for (int k = 0; k < AG_DOMAIN_TENSORS; k++) whole.stride[k] *= inner;
    return whole;
}

bool ag_take_loop(ag_domain *d, int k, ag_buffer_axis along) {
    for (int a = 0; a < d->rank && d->loops < AG_RANK_CAPACITY; a++) {
        ag_domain_axis whole = d->axis[a];
        int64_t inner = whole.stride[k] > 0 ? along.stride / whole.stride[k] : 0;
        if (!inner || along.stride % whole.stride[k] || whole.size % (inner * along.size)) continue;
        if (d->picked.size && whole.stride[AG_DOMAIN_POSITIONS]) return false;
        d->loop[d->loops++] = piece(whole, along.size, inner);
        int64_t outer = whole.size / (inner * along.size);
        int pieces = (outer > 1) + (inner > 1);
        memmove(&d->axis[a + pieces], &d->axis[a + 1], sizeof whole * (size_t)(d->rank - a - 1));
        d->rank += pieces - 1;
        if (outer > 1) d->axis[a++] = piece(whole, outer, inner * along.size);
        if (inner > 1) d->axis[a] = piece(whole, inner, 1);
        return true;
    }
    return false;
}

bool ag_stays_at_start(const ag_domain *d, int k, ag_buffer_axis along) {
    int64_t period = along.size * along.stride, least = d->offset[k] % period, most = least;
    for (int a = 0; a <= d->rank; a++) {
        const ag_domain_axis *axis = a < d->rank ? &d->axis[a] : &d->picked;
        if (axis->stride[k] % period == 0) continue;
        *(axis->stride[k] < 0 ? &least : &most) += (axis->size - 1) * axis->stride[k];
    }
    return least >= 0 && most < along.stride;
}

bool ag_domain_next(ag_domain *d) {
    for (int a = d->rank - 1; a >= 0; a--) {
        ag_domain_axis *axis = &d->axis[a];
        bool wraps = ++axis->index == axis->size;
        for (int k = 0; k < d->tensors; k++)
            d->offset[k] += (wraps ? 1 - axis->size : 1) * axis->stride[k];
        if (!wraps) return true;
        axis->index = 0;
    }
    return false;
}

int64_t ag_domain_offset(const ag_domain *d, int k) {
    if (!d->picked.stride[k]) return d->offset[k];
    const int64_t *positions = (const int64_t *)d->ref[AG_DOMAIN_POSITIONS]->buffer->data;
    return d->offset[k] + positions[d->offset[AG_DOMAIN_POSITIONS]] * d->picked.stride[k];
}
