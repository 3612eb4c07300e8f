/* Runs a compiled loop: each group of lanes through all steps, a tile of steps at a time. */
#include "backend/native/recurrence_parts.h"
#include "kernels/capacity.h"
#include "kernels/move.h"

#include <stdatomic.h>

typedef struct {
    const ag_recurrence *code;
    const ag_recurrence_call *call;
    double *shares; /* of each sum over the lanes, for each group */
    atomic_bool *failed;
} job;

/* A group of lanes in a thread's memory. */
typedef struct {
    const ag_recurrence *code;
    const ag_recurrence_call *call;
    char *memory;
    int64_t size, first_lane, lanes;
    char *bases[AG_BASE_OF_WALKS + AG_MOST_WALKS];
} group;

/* A plane of elements of some type. */
typedef struct {
    ag_dtype dtype;
    ag_plane plane;
} elements;

static double read_number(ag_dtype dtype, const char *data, int64_t at) {
    return dtype == AG_F64   ? ((const double *)data)[at]
           : dtype == AG_F32 ? ((const float *)data)[at]
           : dtype == AG_I64 ? (double)((const int64_t *)data)[at]
                             : data[at];
}

/* The step's guards have kept an integer within range. */
static void write_number(ag_dtype dtype, char *data, int64_t at, double number) {
    if (dtype == AG_F64) ((double *)data)[at] = number;
    if (dtype == AG_F32) ((float *)data)[at] = (float)number;
    if (dtype == AG_I64) ((int64_t *)data)[at] = (int64_t)number;
    if (dtype == AG_BOOL) data[at] = (char)(number != 0);
}

static void transfer(int64_t rows, int64_t length, elements from, elements to) {
    if (from.dtype == to.dtype) {
        ag_movers()->of[to.dtype](rows, length, &from.plane, &to.plane);
        return;
    }
    for (int64_t r = 0; r < rows; r++)
        for (int64_t k = 0; k < length; k++)
            write_number(to.dtype, to.plane.data, r * to.plane.row + k * to.plane.stride,
                         read_number(from.dtype, from.plane.data,
                                     r * from.plane.row + k * from.plane.stride));
}

/* The group's lanes of a port in the caller's memory. */
static elements outside(const group *g, const ag_port *port, const ag_array *operands) {
    ag_dtype dtype = port->table ? g->code->dtype : operands[port->operand].dtype;
    char *data = port->table ? (char *)port->table : operands[port->operand].data;
    int64_t at = port->offset + g->first_lane * port->lane_stride;
    return (elements){dtype, {data + at * ag_dtype_size(dtype), 0, port->lane_stride}};
}

/* The bytes from the start of a scanned or stacked array to the slice of a step. */
static int64_t slice_offset(const group *g, const ag_array *x, int64_t step) {
    int64_t index = g->code->backwards ? g->call->steps - 1 - step : step;
    return index * x->stride[0] * ag_dtype_size(x->dtype);
}

/* Those lanes in each step from number `first` on, as rows. */
static elements slices_of(const group *g, const ag_port *port, const ag_array *operands,
                          int64_t first) {
    const ag_array *whole = &operands[port->operand];
    elements x = outside(g, port, operands);
    x.plane.data += slice_offset(g, whole, first);
    x.plane.row = g->code->backwards ? -whole->stride[0] : whole->stride[0];
    return x;
}

static elements inside(const group *g, int64_t place) {
    return (elements){g->code->dtype, {g->memory + place, g->code->width, 1}};
}

/* Without lanes, the steps lie side by side in a row. */
static elements along_steps(elements x) {
    x.plane.stride = x.plane.row;
    return x;
}

/* Fills each of some rows up to `whole` elements with the last of its first `length`, so that the
 * spare lanes of a vector pass the guards. */
static void fill_spare(const group *g, int64_t place, int64_t rows, int64_t row, int64_t length,
                       int64_t whole) {
    char *end = g->memory + place + length * g->size;
    if (rows && length < whole)
        ag_movers()->of[g->code->dtype](rows, whole - length, &(ag_plane){end - g->size, row, 0},
                                        &(ag_plane){end, row, 1});
}

static void bring_lanes(const group *g, elements from, int64_t rows, int64_t place) {
    int64_t width = g->code->width, lanes = from.plane.stride ? g->lanes : width;
    transfer(rows, lanes, from, inside(g, place));
    fill_spare(g, place, rows, width, lanes, width);
}

/* The first group speaks for all where they have the same value. */
static int64_t own_lanes(const group *g, const ag_port *port) {
    return port->lane_stride ? g->lanes : g->first_lane == 0;
}

static bool run_kernel(const group *g, ag_part part, int64_t count) {
    return !g->code->kernel[part] || !g->code->kernel[part](count, g->bases);
}

static bool run_tile_of_lanes(group *g, int64_t first, int64_t steps) {
    const ag_recurrence *code = g->code;
    for (int32_t k = 0; k < code->slices.count; k++) {
        const ag_port *port = &code->slices.at[k];
        bring_lanes(g, slices_of(g, port, g->call->in, first), steps, port->place);
    }
    if (!run_kernel(g, AG_DURING, steps * code->width)) return false;
    for (int32_t k = 0; k < code->outputs.count; k++) {
        const ag_port *port = &code->outputs.at[k];
        if (own_lanes(g, port))
            transfer(steps, own_lanes(g, port), inside(g, port->place),
                     slices_of(g, port, g->call->out, first));
    }
    return true;
}

static bool run_tile(group *g, int64_t first, int64_t steps) {
    const ag_recurrence *code = g->code;
    int64_t whole = code->stops ? 0 : ag_round_up(steps, code->width),
            row = code->row_bytes / g->size;
    for (int32_t k = 0; k < code->slices.count; k++) {
        const ag_port *port = &code->slices.at[k];
        transfer(1, steps, along_steps(slices_of(g, port, g->call->in, first)),
                 inside(g, port->place));
    }
    for (int k = 0; k < code->walks; k++) {
        ag_direct_operand walk = code->walk[k];
        const ag_array *x = &(walk.is_output ? g->call->out : g->call->in)[walk.operand];
        g->bases[AG_BASE_OF_WALKS + k] = x->data + slice_offset(g, x, first);
    }
    if (code->slices.count && (code->kernel[AG_BEFORE] || code->kernel[AG_AFTER]))
        fill_spare(g, code->slices.at->place, code->slices.count, row, steps, whole);
    if (!run_kernel(g, AG_BEFORE, whole) || !run_kernel(g, AG_DURING, steps)) return false;
    if (code->kernel[AG_AFTER]) {
        fill_spare(g, code->first_crossing, code->crossings, row, steps, whole);
        memset(g->memory + code->mask, UINT8_MAX, (size_t)(steps * g->size));
        memset(g->memory + code->mask + steps * g->size, 0, (size_t)((whole - steps) * g->size));
        if (!run_kernel(g, AG_AFTER, whole)) return false;
    }
    for (int32_t k = 0; k < code->outputs.count; k++) {
        const ag_port *port = &code->outputs.at[k];
        transfer(1, steps, inside(g, port->place),
                 along_steps(slices_of(g, port, g->call->out, first)));
    }
    return true;
}

/* The slots of the sums are consecutive. This adds them to the totals, and clears them. */
static void flush_sums(const group *g, double *total) {
    int64_t count = g->code->sums.count * g->code->width;
    char *slots = g->memory + g->code->sums.at->place;
    for (int64_t k = 0; k < count; k++) total[k] += read_number(g->code->dtype, slots, k);
    memset(slots, 0, (size_t)(count * g->size));
}

static void add_to_state(const group *g, const ag_port *port, int64_t lane, double total) {
    const ag_array *first = &g->call->in[port->operand], *last = &g->call->out[port->operand];
    int64_t at = port->offset + (g->first_lane + lane) * port->lane_stride;
    double before = read_number(first->dtype, first->data, ag_item_offset(first, first->rank, at));
    write_number(last->dtype, last->data, at, before + total);
}

static void finish_sums(const group *g, const double *total, double *share) {
    const ag_recurrence *code = g->code;
    for (int32_t k = 0; k < code->sums.count; k++, total += code->width) {
        const ag_port *port = &code->sums.at[k];
        int64_t lanes = code->lanes == 1 ? code->width
                        : port->is_share ? g->lanes
                                         : own_lanes(g, port);
        share[k] = 0;
        for (int64_t lane = 0; lane < lanes; lane++)
            if (port->lane_stride)
                add_to_state(g, port, lane, total[lane]);
            else
                share[k] += total[lane];
    }
}

/* Sets the lanes of a slot from `first` on. */
static void fill_slot(const group *g, int64_t place, int64_t first, double number) {
    int64_t width = g->code->width;
    if (g->code->dtype == AG_F64)
        for (int64_t k = first; k < width; k++) ((double *)(g->memory + place))[k] = number;
    else
        for (int64_t k = first; k < width; k++) ((float *)(g->memory + place))[k] = (float)number;
}

/* The first state may have any strides. */
static void bring_state(const group *g, const ag_port *port) {
    const ag_array *first = &g->call->in[port->operand];
    int64_t lanes = port->lane_stride ? g->lanes : 1;
    for (int64_t lane = 0; lane < lanes; lane++) {
        int64_t at = port->offset + (g->first_lane + lane) * port->lane_stride;
        write_number(
            g->code->dtype, g->memory + port->place, lane,
            read_number(first->dtype, first->data, ag_item_offset(first, first->rank, at)));
    }
    if (g->code->lanes > 1)
        fill_slot(g, port->place, lanes, read_number(g->code->dtype, g->memory + port->place, 0));
}

static bool run_group(group *g, double *share) {
    const ag_recurrence *code = g->code;
    const ag_recurrence_call *call = g->call;
    double *total = (double *)(g->memory + code->totals);
    int64_t summed = code->sums.count * code->width;
    for (int32_t k = 0; k < code->states.count; k++) bring_state(g, &code->states.at[k]);
    for (int32_t k = 0; k < code->parameters.count; k++) {
        const ag_port *port = &code->parameters.at[k];
        elements x = outside(g, port, call->in);
        if (port->lane_stride)
            bring_lanes(g, x, 1, port->place);
        else
            fill_slot(g, port->place, 0, read_number(x.dtype, x.plane.data, 0));
    }
    if (summed) memset(g->memory + code->sums.at->place, 0, (size_t)(summed * g->size));
    memset(total, 0, (size_t)summed * sizeof *total);
    for (int64_t done = 0, steps; done < call->steps; done += steps) {
        steps = ag_min64(code->tile, call->steps - done);
        if (!(code->lanes > 1 ? run_tile_of_lanes : run_tile)(g, done, steps)) return false;
        if (summed && (code->dtype == AG_F32 || done + steps == call->steps)) flush_sums(g, total);
        if (code->stops) break;
    }
    for (int32_t k = 0; k < code->states.count; k++) {
        const ag_port *port = &code->states.at[k];
        elements last = outside(g, port, call->out);
        for (int64_t lane = 0; lane < own_lanes(g, port); lane++)
            write_number(last.dtype, last.plane.data, lane * port->lane_stride,
                         read_number(code->dtype, g->memory + port->place, lane));
    }
    finish_sums(g, total, share);
    return true;
}

static group group_at(const job *work, int64_t number, int thread) {
    const ag_recurrence *code = work->code;
    int64_t first = number * code->width;
    char *memory = work->call->scratch + thread * code->thread_bytes;
    return (group){code,
                   work->call,
                   memory,
                   ag_dtype_size(code->dtype),
                   first,
                   ag_min64(code->width, code->lanes - first),
                   {NULL, memory, memory}};
}

static void run_groups(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    for (int64_t number = begin; number < end && !*work->failed; number++) {
        group g = group_at(work, number, thread);
        if (!run_group(&g, work->shares + number * work->code->sums.count)) *work->failed = true;
    }
}

bool ag_run_recurrence(const ag_recurrence *code, const ag_recurrence_call *call) {
    atomic_bool failed = false;
    job work = {code, call, (double *)(call->scratch + code->capacity * code->thread_bytes),
                &failed};
    if (code->capacity == 1)
        run_groups(&work, 0, code->groups, 0);
    else
        ag_parallel_for(code->groups, ag_threads_within(code->capacity, code->work), run_groups,
                        &work);
    if (failed) return false;
    group first = group_at(&work, 0, 0);
    for (int32_t k = 0; k < code->sums.count; k++) {
        double total = 0;
        for (int64_t number = 0; number < code->groups; number++)
            total += work.shares[number * code->sums.count + k];
        if (!code->sums.at[k].lane_stride) add_to_state(&first, &code->sums.at[k], 0, total);
    }
    if (code->stops) *call->out->data = (char)!*call->out->data;
    return true;
}

int64_t ag_recurrence_scratch(const ag_recurrence *code) {
    return code->capacity * code->thread_bytes +
           code->groups * code->sums.count * (int64_t)sizeof(double);
}
