/* The back end that writes C. A unit is one source file in the making: helpers, constant tables and
 * functions, each in a text of its own, and the layout of the caller's work arrays.
 *
 * nest.h turns a program into loops, and call.h is for an op that has loops of its own. The unit
 * never fails midway: after a lack of memory it goes on with empty strings, and `failed` says so.
 */
#ifndef AG_BACKEND_C_UNIT_H
#define AG_BACKEND_C_UNIT_H

#include "ir/gaps.h"
#include "ir/program.h"

#include <stdarg.h>

#define AG_C_FORMAT(at) __attribute__((format(printf, at, at + 1)))

typedef struct {
    AG_VECTOR_OF(char) chars; /* without a terminating zero */
    int depth;                /* of the braces that are open */
} ag_c_text;

/* What a base of a program stands for: a parameter of the function, or a constant table. A complex
 * array is one of twice as many real numbers. */
typedef struct {
    const char *name;
    const char *stored_as; /* a table's C type, which may be narrower than its dtype's; else NULL */
    ag_dtype dtype;
    const char *data; /* of a table */
    int64_t count;
    int next_alike; /* another table in its bucket, or 0 */
} ag_c_array;

/* What all functions of one graph take. */
typedef struct {
    const char *parameters, *arguments;
} ag_c_signature;

typedef struct ag_c_function {
    struct ag_c_function *outer;
    const char *name;
    ag_c_signature signature;
    ag_c_text text;
} ag_c_function;

/* X(the name of a code that the exported function returns, its meaning) */
#define AG_C_FAILURES(X)                                                                           \
    X(INDEX_OUT_OF_RANGE, "an index or a label is out of range")                                   \
    X(OTHER_BRANCH, "traced code would take another branch than it did when it was exported")      \
    X(LOOP_UNFINISHED, "a while loop has reached its bound, or an integrator has given up")        \
    X(NOT_FINITE, "a number is not finite, and the code was exported with finite_only")
#define AG_C_FAILURE_NAME_(name, meaning) AG_C_##name,
typedef enum { AG_C_FAILURES(AG_C_FAILURE_NAME_) } ag_c_failure;

#define AG_C_BUCKETS 1024

typedef struct {
    ag_bump_allocator memory;
    bool failed;
    const char *name, *capitals; /* what all names in the file begin with */
    const char *other_name;      /* of a second entry point, or NULL */
    bool finite_only;            /* a failed guard is an error; see nest.h */
    ag_c_text helpers, tables, functions;
    ag_c_text *out;          /* where ag_c_write appends */
    ag_c_function *function; /* the innermost one that is being written */
    int functions_begun, tables_written, failures_written;
    AG_VECTOR_OF(const char *) helper_names;
    AG_VECTOR_OF(ag_c_array) arrays; /* by base, from AG_BASE_INPUTS on */
    int bucket[AG_C_BUCKETS];        /* bases of tables, by the hash of their contents */
    ag_gaps work[AG_F64 + 1];        /* an array for each dtype, counted in elements */
    int64_t slots;                   /* for the values of careful_table.c */
} ag_c_unit;

/* A formatted string in the unit's memory. */
AG_C_FORMAT(2) const char *ag_c_string(ag_c_unit *u, const char *format, ...);
const char *ag_c_formatted(ag_c_unit *u, const char *format, va_list values);

/* Appends lines, indented by their braces. In them @ stands for the unit's name, and @@ for that in
 * capitals. */
AG_C_FORMAT(2) void ag_c_write(ag_c_unit *u, const char *format, ...);

/* Appends bytes as they are. */
void ag_c_append(ag_c_unit *u, ag_c_text *text, const char *bytes, int64_t count);

/* Appends to a list with commas, which is broken into lines. The second ends it, as a string. */
void ag_c_add_item(ag_c_unit *u, ag_c_text *list, const char *item);
const char *ag_c_finished(ag_c_unit *u, ag_c_text *list);

/* Appends any text as lines of a block comment, which nothing in it can end or spoil. */
void ag_c_write_remark(ag_c_unit *u, const char *remark);

/* `text` with each `from` replaced. */
const char *ag_c_replaced(ag_c_unit *u, const char *text, const char *from, const char *to);

/* `text` with the C type of `dtype` for $T, its name for $D, and its suffix in libm for $f. */
const char *ag_c_typed(ag_c_unit *u, ag_dtype dtype, const char *text);

/* Whether a helper of this name, which it borrows, is yet to be written. */
bool ag_c_is_first_use(ag_c_unit *u, const char *helper);

/* Defines a helper unless the file has it, and gives its name. `definition` is typed as above, and
 * calls the helper $N. */
const char *ag_c_helper(ag_c_unit *u, ag_dtype dtype, const char *name, const char *definition);

/* The condition that `next` is a new maximum, or minimum, after `best`. The first of equals stays,
 * and so does the first NaN. */
const char *ag_c_beats(ag_c_unit *u, ag_dtype dtype, const char *next, const char *best,
                       bool least);

/* The C type of an element, or of a part of a complex one. */
const char *ag_c_type(ag_dtype dtype);

/* One real number, integer or bool, as a literal that gives the same bits. */
const char *ag_c_literal(ag_c_unit *u, ag_dtype dtype, const void *element);

/* Writes `static int NAME_ROLE1(parameters) {` to a text of its own, where all goes until the end.
 * A function may be begun inside another, and then stands before it in the file. */
void ag_c_begin_function(ag_c_unit *u, ag_c_function *f, const char *role, const char *comment,
                         ag_c_signature signature);
void ag_c_end_function(ag_c_unit *u, const char *result);

/* The statement that returns a failure. */
const char *ag_c_fail(ag_c_unit *u, ag_c_failure failure);

/* Writes a call, and the return of its status if it can fail. */
void ag_c_write_call(ag_c_unit *u, const char *function, const char *arguments, bool can_fail);

/* Memory: arrays.c. Addresses are in bytes, as in a program. */

int ag_c_parameter(ag_c_unit *u, const char *name, ag_dtype dtype);

/* The base of a table with these contents, which it borrows. Unless `exactly`, the table is stored
 * in the narrowest type that holds it. It enters the file when it is first named. */
int ag_c_table(ag_c_unit *u, ag_dtype dtype, const void *data, int64_t count, bool exactly);

static inline ag_c_array *ag_c_array_at(const ag_c_unit *u, int base) {
    return &u->arrays.at[base - AG_BASE_INPUTS];
}

/* A place in the work arrays for `count` elements, and its release. */
ag_address ag_c_occupy(ag_c_unit *u, ag_dtype dtype, int64_t count);
void ag_c_vacate(ag_c_unit *u, ag_dtype dtype, ag_address at, int64_t count);

/* What the work array of a dtype is called, and its member of a slot. */
static inline const char *ag_c_field(ag_dtype dtype) {
    return dtype == AG_BOOL ? "truth" : ag_dtype_name(ag_real_dtype(dtype));
}

/* Such as "in_x" or "work->f64". */
const char *ag_c_array_name(ag_c_unit *u, int base, ag_dtype dtype);

/* Such as "12 + 3 * i0 + i1": an offset, and then a stride for each loop. `stride` may be NULL. */
const char *ag_c_index(ag_c_unit *u, int64_t offset, int loops, const int64_t *stride);

/* `index` plus `stride` times a term, which binds as tightly as a product does. */
const char *ag_c_index_plus(ag_c_unit *u, const char *index, int64_t stride, const char *term);

/* An element of an array, with the cast that a narrowed table needs. */
const char *ag_c_element(ag_c_unit *u, int base, ag_dtype dtype, const char *index);

/* The offset of an address in its array, in elements or in parts of complex ones. */
static inline int64_t ag_c_offset(ag_address at, ag_dtype dtype) {
    return at.offset / ag_dtype_size(ag_real_dtype(dtype));
}

/* Such as "work->f64 + 12". */
const char *ag_c_pointer(ag_c_unit *u, ag_address at, ag_dtype dtype);

/* Writes `count` elements as the items of an initialiser, in full lines. */
void ag_c_write_items(ag_c_unit *u, ag_dtype dtype, const void *data, int64_t count);

#endif
