#include "job.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void refuse(job *j, const char *format, ...) {
    char message[256];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    ag_fail(j->ctx, message);
}

void *take(job *j, int64_t count, size_t size) {
    if (failed(j)) return NULL;
    size_t bytes = ((size_t)count * size / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    ag_layout owned = {.release = free, .user = memory};
    if (memory && ag_wrap_as(j->ctx, AG_BOOL, AG_SHAPE(1), memory, owned))
        return memset(memory, 0, bytes);
    free(memory);
    refuse(j, "there is no memory for %zu bytes", bytes);
    return NULL;
}

static int64_t count_of(int rank, const int64_t *shape) {
    return rank ? shape[0] * count_of(rank - 1, shape + 1) : 1;
}

double *take_output(job *j, ag_ints shape) {
    double *numbers = take(j, count_of(shape.count, shape.at), sizeof *numbers);
    j->out[0] = ag_wrap(j->ctx, AG_F64, shape, numbers);
    return numbers;
}

static void call_plan(job *j) {
    ag_call(j->plan, (ag_list){j->in, j->inputs}, (ag_slots){j->out, ag_result_count(j->plan)});
}

void run_as_plan(job *j, ag_fn *f, ag_list in) {
    j->plan = ag_compile(f);
    j->run = call_plan;
    for (j->inputs = 0; j->inputs < in.count; j->inputs++) j->in[j->inputs] = in.at[j->inputs];
}

static json_object *find(json_object *within, const char *path) {
    for (char key[64]; within && *path; path += *path == '.') {
        int length = (int)strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", length, path);
        within = json_object_object_get(within, key);
        path += length;
    }
    return within;
}

static const char *name_of(const char *path) { return *path ? path : "input"; }

bool has_field(const job *j, const char *path) { return find(j->input, path); }

json_object *read_field(job *j, const char *path) {
    json_object *field = find(j->input, path);
    if (!field) refuse(j, "\"%s\" is missing", name_of(path));
    return field;
}

bool read_flag(job *j, const char *path) {
    json_object *field = read_field(j, path);
    if (!json_object_is_type(field, json_type_boolean))
        refuse(j, "\"%s\" must be true or false", path);
    return json_object_get_boolean(field);
}

/* Checks the lengths, before any memory is taken for them. */
static void measure(job *j, const char *path, json_object *list, int axis, int rank,
                    int64_t *shape) {
    if (axis == rank) return;
    if (!json_object_is_type(list, json_type_array)) {
        refuse(j, "\"%s\" must be a list of depth %d", path, rank);
        return;
    }
    int64_t length = (int64_t)json_object_array_length(list);
    if (shape[axis] == ANY) shape[axis] = length;
    if (shape[axis] != length)
        refuse(j, "\"%s\" has length %lld on axis %d, and needs %lld", path, (long long)length,
               axis, (long long)shape[axis]);
    for (int64_t k = 0; axis + 1 < rank && k < length && !failed(j); k++)
        measure(j, path, json_object_array_get_idx(list, k), axis + 1, rank, shape);
}

/* Returns the end of what it wrote, or NULL at anything but a finite number. */
static double *flatten(json_object *x, int rank, double *to) {
    if (rank == 0) {
        if (!json_object_is_type(x, json_type_double) && !json_object_is_type(x, json_type_int))
            return NULL;
        *to = json_object_get_double(x);
        return isfinite(*to) ? to + 1 : NULL;
    }
    for (size_t k = 0; to && k < json_object_array_length(x); k++)
        to = flatten(json_object_array_get_idx(x, k), rank - 1, to);
    return to;
}

double *read_numbers(job *j, const char *path, int rank, int64_t *shape) {
    json_object *field = read_field(j, path);
    measure(j, path, field, 0, rank, shape);
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == ANY || failed(j)) shape[axis] = 0;
    double *numbers = take(j, count_of(rank, shape), sizeof *numbers);
    if (numbers && flatten(field, rank, numbers)) return numbers;
    refuse(j, "\"%s\" must %s", name_of(path),
           rank ? "hold only finite numbers" : "be a finite number");
    return NULL;
}

int64_t *read_integers(job *j, const char *path, int rank, int64_t *shape, int64_t least,
                       int64_t most) {
    const double *numbers = read_numbers(j, path, rank, shape);
    int64_t count = count_of(rank, shape), *integers = take(j, count, sizeof *integers);
    for (int64_t k = 0; numbers && integers && k < count; k++) {
        if (numbers[k] < (double)least || numbers[k] > (double)most ||
            numbers[k] != floor(numbers[k])) {
            refuse(j, "\"%s\" has %.17g, and needs an integer from %lld to %lld", path, numbers[k],
                   (long long)least, (long long)most);
            return NULL;
        }
        integers[k] = (int64_t)numbers[k];
    }
    return integers;
}

double read_number(job *j, const char *path) {
    const double *number = read_numbers(j, path, 0, NULL);
    return number ? *number : 0;
}

int64_t read_integer(job *j, const char *path, int64_t least, int64_t most) {
    const int64_t *integer = read_integers(j, path, 0, NULL, least, most);
    return integer ? *integer : least;
}

ag_tensor *read_tensor(job *j, const char *path, int rank, int64_t *shape) {
    double *numbers = read_numbers(j, path, rank, shape);
    return ag_named(ag_wrap(j->ctx, AG_F64, (ag_ints){shape, rank}, numbers), path);
}

json_object *numbers_json(const double *numbers, ag_ints shape) {
    if (!shape.count) return isfinite(*numbers) ? json_object_new_double(*numbers) : NULL;
    ag_ints rest = {shape.at + 1, shape.count - 1};
    json_object *list = json_object_new_array_ext((int)shape.at[0] + 1);
    for (int64_t k = 0; list && k < shape.at[0]; k++)
        json_object_array_add(list,
                              numbers_json(numbers + k * count_of(rest.count, rest.at), rest));
    return list;
}

json_object *tensor_json(ag_tensor *x) {
    const double *numbers = ag_data(x);
    return numbers ? numbers_json(numbers, ag_shape_of(x)) : NULL;
}
