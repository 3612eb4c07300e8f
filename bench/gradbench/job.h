/* One `evaluate` request. An eval reads its input into the job, and says what is timed. */
#ifndef GRADBENCH_JOB_H
#define GRADBENCH_JOB_H

#include <ambigrad/ambigrad.h>
#include <json-c/json.h>

enum { MOST_TENSORS = 8 };

/* For scalar code: once inlined, the compiler drops the work on tangents that it knows are zero. */
#define INLINE static inline __attribute__((always_inline, unused))

typedef struct job job;
struct job {
    ag_ctx *ctx; /* owns all the job's memory, and holds its first error */
    json_object *input;
    int function; /* its place in the eval's list */

    void (*run)(job *j);
    json_object *(*answer)(const job *j); /* by default, out[0] */
    void *state;

    ag_fn *plan;
    int inputs;
    ag_tensor *in[MOST_TENSORS], *out[MOST_TENSORS];
};

typedef struct {
    const char *module, *functions[4];
    void (*set_up)(job *j);
} eval;

/* Of an eval that lists a value and then its derivative. */
static inline bool wants_derivative(const job *j) { return j->function == 1; }

static inline bool failed(const job *j) { return ag_status(j->ctx) != AG_OK; }

__attribute__((format(printf, 2, 3))) void refuse(job *j, const char *format, ...);

/* Zeroed memory. NULL if the job has failed. */
void *take(job *j, int64_t count, size_t size);

/* Makes out[0], and gives its numbers for `run` to fill. */
double *take_output(job *j, ag_ints shape);

/* Makes `run` a call of the compiled `f` on `in`, into `out`. */
void run_as_plan(job *j, ag_fn *f, ag_list in);

/* Reading the input. A path is keys joined by dots, or "" for the input itself. Each of these
 * refuses the job, naming the path, if the field is missing or is not as asked. */

/* In a shape: any size, which is then written there. */
#define ANY (-1)

json_object *read_field(job *j, const char *path);
bool has_field(const job *j, const char *path);
bool read_flag(job *j, const char *path);
double read_number(job *j, const char *path);
int64_t read_integer(job *j, const char *path, int64_t least, int64_t most);
/* Nested lists, as a row-major array. */
double *read_numbers(job *j, const char *path, int rank, int64_t *shape);
int64_t *read_integers(job *j, const char *path, int rank, int64_t *shape, int64_t least,
                       int64_t most);
ag_tensor *read_tensor(job *j, const char *path, int rank, int64_t *shape);

/* Nested lists of numbers. JSON has no infinity or NaN, so these become null. */
json_object *numbers_json(const double *numbers, ag_ints shape);
json_object *tensor_json(ag_tensor *x);

#endif
