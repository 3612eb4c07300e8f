#include "kernels/map.h"

#include "kernels/loop.h"
#include "kernels/parallel.h"

#include <stdlib.h>

void ag_memory_order(const ag_array *x, int *order) {
    for (int d = 0; d < x->rank; d++) {
        order[d] = d;
        if (!ag_broadcast_stride(x, x->rank, d)) continue;
        for (int place = d, e = d - 1; e >= 0; e--) {
            int64_t other = llabs(ag_broadcast_stride(x, x->rank, order[e]));
            if (!other) continue;
            if (other >= llabs(x->stride[d])) break;
            order[place] = order[e];
            order[place = e] = d;
        }
    }
}

/* Without a kernel, the one input is written as it is. */
static void run(ag_kernel *kernel, int64_t cost, const ag_array *const *array, int inputs,
                int count) {
    const ag_array *result = array[count - 1];
    if (ag_elements(result->type) == 0) return;
    int rank = result->rank, order[AG_RANK_CAPACITY], length = 0;
    int64_t shape[AG_RANK_CAPACITY], stride[AG_MOST_ARGUMENTS][AG_RANK_CAPACITY];
    ag_memory_order(result, order);
    for (int d = 0; d < rank; d++) shape[d] = result->shape[order[d]];

    char *bases[AG_MOST_ARGUMENTS];
    ag_instruction code[AG_MOST_ARGUMENTS + 1];
    ag_instruction compute = {.action = AG_COMPUTE, .dtype = result->dtype, .kernel = kernel};
    compute.inputs = inputs;
    compute.outputs = count - inputs;
    for (int k = 0; k < count; k++) compute.value[k] = array[k] ? k : AG_NO_VALUE;
    for (int k = 0; k < count; k++) {
        bool reads = k < inputs;
        if (k == inputs && kernel) code[length++] = compute;
        if (!array[k]) continue;
        bases[k] = array[k]->data;
        for (int d = 0; d < rank; d++) stride[k][d] = ag_broadcast_stride(array[k], rank, order[d]);
        code[length++] = (ag_instruction){.action = reads ? AG_READ : AG_WRITE,
                                          .dtype = array[k]->dtype,
                                          .inputs = !reads,
                                          .outputs = reads,
                                          .value = {kernel ? k : 0},
                                          .memory = {k, 0},
                                          .stride = stride[k]};
    }
    _Alignas(AG_ALIGNMENT) char memory[AG_SHORT_LOOP_BYTES];
    const ag_loop *loop =
        ag_loop_schedule(&(ag_program){rank, 0, shape, code, length, count, cost}, memory);
    ag_loop_run(loop, bases, NULL, ag_loop_threads(loop));
}

static bool is_uniform(const ag_array *x) {
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] != 1 && x->stride[d] != 0) return false;
    return true;
}

/* Small, contiguous arrays need no loop around the kernel. */
static bool run_directly(ag_kernel *kernel, bool heavy, const ag_array *const *array, int inputs,
                         int count) {
    int64_t n = ag_elements(array[count - 1]->type);
    if (n >= (heavy ? AG_PARALLEL_WORK / AG_HEAVY_COST : AG_PARALLEL_WORK)) return false;
    char *argument[AG_MOST_ARGUMENTS];
    unsigned splat = 0;
    for (int k = 0; k < count; k++) {
        argument[k] = array[k] ? array[k]->data : NULL;
        if (!array[k] || (ag_is_row_major(array[k]) && ag_elements(array[k]->type) == n)) continue;
        if (k >= inputs || !is_uniform(array[k])) return false;
        splat |= 1U << k;
    }
    if (n) kernel(n, argument, splat);
    return true;
}

void ag_map_arrays(ag_kernel *kernel, bool heavy, const ag_array *const *array, int inputs,
                   int count) {
    if (!run_directly(kernel, heavy, array, inputs, count))
        run(kernel, heavy ? AG_HEAVY_COST : 1, array, inputs, count);
}

void ag_copy_array(const ag_array *from, const ag_array *to) {
    const ag_array *both[] = {from, to};
    ag_kernel *cast = ag_cast_kernel(from->dtype, to->dtype);
    if (!run_directly(cast, false, both, 1, 2))
        run(from->dtype == to->dtype ? NULL : cast, 1, both, 1, 2);
}

void ag_clear_array(const ag_array *to) {
    double zero[2] = {0};
    ag_copy_array(&(ag_array){.type = {to->dtype, 0, NULL}, .data = (char *)zero}, to);
}
