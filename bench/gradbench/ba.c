/* Bundle adjustment. Each observation's block of the Jacobian is one pass on jets. */
#include "job.h"

#define AG_JET_LANES 15
#define AG_LOCAL_JETS
#include <ambigrad/scalar.h>
#include <string.h>

/* The inputs of one observation. */
enum { ROTATION = 0, CENTRE = 3, FOCUS = 6, PRINCIPAL = 7, RADIAL = 9, POINT = 11, WEIGHT = 14 };
enum { CAMERA_SIZE = POINT, INPUTS = WEIGHT + 1, ENTRIES = 2 * INPUTS + 1 };

/* So that the indices of the Jacobian fit an int. */
enum { MOST_OBSERVATIONS = INT32_MAX / ENTRIES };

/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S double
#include "ba.inc"
#define AG_S ag_jet
#include "ba.inc"
/* NOLINTEND(readability-duplicate-include) */

typedef struct {
    int camera, point;
} observation;

typedef struct {
    int n, m, p;
    const double *cameras, *points, *weights, *features;
    observation *seen;
    double *values; /* the errors, or the Jacobian's entries: those of the weights come last */
    int *starts, *columns; /* of its compressed rows */
} problem;

INLINE void gather(const problem *b, int64_t i, double *in) {
    memcpy(in, b->cameras + (int64_t)CAMERA_SIZE * b->seen[i].camera, CAMERA_SIZE * sizeof *in);
    memcpy(in + POINT, b->points + 3L * b->seen[i].point, 3 * sizeof *in);
    in[WEIGHT] = b->weights[i];
}

static void objective(job *j) {
    const problem *b = j->state;
    for (int64_t i = 0; i < b->p; i++) {
        double in[INPUTS];
        gather(b, i, in);
        reprojection_error_double(in, b->features + 2 * i, b->values + 2 * i);
        b->values[2L * b->p + i] = weight_error_double(in[WEIGHT]);
    }
}

static void place_entries(const problem *b, int i) {
    int columns[INPUTS], last = 2 * INPUTS * b->p + i;
    for (int k = 0; k < CAMERA_SIZE; k++) columns[k] = CAMERA_SIZE * b->seen[i].camera + k;
    for (int k = 0; k < 3; k++) columns[POINT + k] = CAMERA_SIZE * b->n + 3 * b->seen[i].point + k;
    b->columns[last] = columns[WEIGHT] = CAMERA_SIZE * b->n + 3 * b->m + i;
    for (int row = 2 * i; row < 2 * i + 2; row++) {
        memcpy(b->columns + (int64_t)row * INPUTS, columns, sizeof columns);
        b->starts[row + 1] = (row + 1) * INPUTS;
    }
    b->starts[2 * b->p + i + 1] = last + 1;
}

static void jacobian(job *j) {
    const problem *b = j->state;
    for (int64_t i = 0; i < b->p; i++) {
        double values[INPUTS];
        ag_jet in[INPUTS], error[2];
        gather(b, i, values);
#pragma GCC unroll 15
        for (int k = 0; k < INPUTS; k++) in[k] = ag_jet_seed(values[k], k);
        reprojection_error_ag_jet(in, b->features + 2 * i, error);
        memcpy(b->values + 2 * i * INPUTS, error[0].tangent, sizeof values);
        memcpy(b->values + (2 * i + 1) * INPUTS, error[1].tangent, sizeof values);
        b->values[2L * INPUTS * b->p + i] = weight_error_ag_jet(in[WEIGHT]).tangent[WEIGHT];
        place_entries(b, (int)i);
    }
}

static json_object *repeated(const char *key, json_object *first, int times) {
    json_object *answer = json_object_new_object();
    json_object_object_add(answer, key, first);
    json_object_object_add(answer, "repeated", json_object_new_int(times));
    return answer;
}

static json_object *errors_json(const job *j) {
    const problem *b = j->state;
    json_object *answer = json_object_new_object();
    json_object_object_add(answer, "reproj_error",
                           repeated("elements", numbers_json(b->values, AG_SHAPE(2)), b->p));
    json_object_object_add(
        answer, "w_err", repeated("element", numbers_json(b->values + 2L * b->p, AG_SCALAR), b->p));
    return answer;
}

/* The eval wants the first 30 of each list, and the last. */
static json_object *abridged(const int *integers, const double *numbers, int count) {
    json_object *list = json_object_new_array();
    for (int k = 0; k < ENTRIES && k <= count; k++) {
        int at = k == ENTRIES - 1 || k == count ? count - 1 : k;
        json_object_array_add(list, integers ? json_object_new_int(integers[at])
                                             : numbers_json(numbers + at, AG_SCALAR));
    }
    return list;
}

static json_object *jacobian_json(const job *j) {
    const problem *b = j->state;
    json_object *answer = json_object_new_object();
    json_object_object_add(answer, "rows", abridged(b->starts, NULL, 3 * b->p + 1));
    json_object_object_add(answer, "cols", abridged(b->columns, NULL, ENTRIES * b->p));
    json_object_object_add(answer, "vals", abridged(NULL, b->values, ENTRIES * b->p));
    return answer;
}

/* The input has one of each thing, which stands for a whole array of them. */
static const double *read_copies(job *j, const char *path, int64_t size, int64_t copies) {
    const double *one = read_numbers(j, path, size > 1, (int64_t[]){size});
    double *all = take(j, copies * size, sizeof *all);
    for (int64_t k = 0; all && k < copies; k++) memcpy(all + k * size, one, size * sizeof *all);
    return all;
}

static void set_up(job *j) {
    problem *b = j->state = take(j, 1, sizeof *b);
    if (!b) return;
    b->n = (int)read_integer(j, "n", 1, MOST_OBSERVATIONS);
    b->m = (int)read_integer(j, "m", 1, MOST_OBSERVATIONS);
    b->p = (int)read_integer(j, "p", 1, MOST_OBSERVATIONS);
    b->cameras = read_copies(j, "cam", CAMERA_SIZE, b->n);
    b->points = read_copies(j, "x", 3, b->m);
    b->weights = read_copies(j, "w", 1, b->p);
    b->features = read_copies(j, "feat", 2, b->p);
    b->seen = take(j, b->p, sizeof *b->seen);
    for (int i = 0; b->seen && i < b->p; i++) b->seen[i] = (observation){i % b->n, i % b->m};
    if (wants_derivative(j)) {
        b->values = take(j, (int64_t)ENTRIES * b->p, sizeof *b->values);
        b->columns = take(j, (int64_t)ENTRIES * b->p, sizeof *b->columns);
        b->starts = take(j, 3 * b->p + 1, sizeof *b->starts);
        j->run = jacobian, j->answer = jacobian_json;
    } else {
        b->values = take(j, 3L * b->p, sizeof *b->values);
        j->run = objective, j->answer = errors_json;
    }
}

const eval ba_eval = {"ba", {"objective", "jacobian"}, set_up};
