/* The memory of a unit: parameters, constant tables and work arrays, and the text that names their
 * elements. */
#include "backend/c/unit.h"

#include "ir/hash.h"

#include <inttypes.h>
#include <math.h>

#define LINE_WIDTH 96

static int add_array(ag_c_unit *u, ag_c_array array) {
    u->failed = u->failed || !AG_APPEND(u->memory, u->arrays, array);
    return u->failed ? AG_BASE_WORKSPACE : AG_BASE_INPUTS + u->arrays.count - 1;
}

int ag_c_parameter(ag_c_unit *u, const char *name, ag_dtype dtype) {
    return add_array(u, (ag_c_array){name, .dtype = ag_real_dtype(dtype)});
}

static double number_at(ag_dtype dtype, const void *data, int64_t k) {
    if (dtype == AG_F32) return ((const float *)data)[k];
    if (dtype == AG_F64) return ((const double *)data)[k];
    return dtype == AG_I64 ? (double)((const int64_t *)data)[k] : ((const char *)data)[k];
}

/* Seeds and indices are most of the tables, and are small integers. */
static const char *narrowest_type(ag_dtype dtype, const void *data, int64_t count) {
    double least = 0, most = 0;
    for (int64_t k = 0; k < count; k++) {
        double x = number_at(dtype, data, k);
        if (x != floor(x) || (x == 0 && signbit(x))) return ag_c_type(dtype);
        least = fmin(least, x), most = fmax(most, x);
    }
    if (dtype == AG_BOOL) return ag_c_type(dtype);
    if (least >= INT8_MIN && most <= INT8_MAX) return "int8_t";
    if (least >= INT16_MIN && most <= INT16_MAX) return "int16_t";
    if (least >= 0 && most <= UINT16_MAX) return "uint16_t";
    return least >= -INT32_MAX && most <= INT32_MAX && dtype != AG_F32 ? "int32_t"
                                                                       : ag_c_type(dtype);
}

int ag_c_table(ag_c_unit *u, ag_dtype dtype, const void *data, int64_t count, bool exactly) {
    if (u->failed) return AG_BASE_WORKSPACE;
    size_t bytes = (size_t)(count * ag_dtype_size(dtype));
    if (ag_is_complex(dtype)) dtype = ag_real_dtype(dtype), count *= 2;
    const char *stored_as = exactly ? ag_c_type(dtype) : narrowest_type(dtype, data, count);
    uint64_t hash = dtype;
    for (size_t k = 0; k < bytes; k++) hash = ag_hash_word(hash, ((const uint8_t *)data)[k]);
    int *bucket = &u->bucket[hash % AG_C_BUCKETS];
    for (int base = *bucket; base; base = ag_c_array_at(u, base)->next_alike) {
        const ag_c_array *known = ag_c_array_at(u, base);
        if (known->dtype == dtype && known->count == count &&
            strcmp(known->stored_as, stored_as) == 0 && memcmp(known->data, data, bytes) == 0)
            return base;
    }
    return *bucket = add_array(u, (ag_c_array){NULL, stored_as, dtype, data, count, *bucket});
}

typedef enum { AS_LITERALS, AS_INTEGERS, AS_BITS } notation;

static void write_items(ag_c_unit *u, ag_dtype dtype, const void *data, int64_t count,
                        notation how) {
    char line[LINE_WIDTH + 64];
    int length = 0;
    for (int64_t k = 0; k < count && !u->failed; k++) {
        const char *element = (const char *)data + k * ag_dtype_size(dtype);
        char item[40];
        if (how == AS_BITS)
            snprintf(item, sizeof item, "0x%" PRIx64 "u",
                     dtype == AG_F32 ? *(const uint32_t *)element : *(const uint64_t *)element);
        else if (how == AS_INTEGERS)
            snprintf(item, sizeof item, "%ld", (long)number_at(dtype, data, k));
        else
            snprintf(item, sizeof item, "%s", ag_c_literal(u, dtype, element));
        if (length + strlen(item) + 2 > LINE_WIDTH) ag_c_write(u, "%s", line), length = 0;
        length += snprintf(line + length, sizeof line - length, length ? " %s," : "%s,", item);
    }
    if (length) ag_c_write(u, "%s", line);
}

void ag_c_write_items(ag_c_unit *u, ag_dtype dtype, const void *data, int64_t count) {
    write_items(u, dtype, data, count, AS_LITERALS);
}

static bool is_narrowed(const ag_c_array *array) {
    return array->stored_as && strcmp(array->stored_as, ag_c_type(array->dtype)) != 0;
}

static void write_table(ag_c_unit *u, ag_c_array *table) {
    ag_c_text *out = u->out;
    u->out = &u->tables;
    const char *name = table->name = ag_c_string(u, "@_table%d", ++u->tables_written);
    bool as_bits = false;
    for (int64_t k = 0; k < table->count; k++)
        as_bits = as_bits || !isfinite(number_at(table->dtype, table->data, k));
    if (as_bits) {
        ag_c_write(u,
                   "/* Not every compiler takes INFINITY or NAN in an initialiser. */\n"
                   "static const union {\nuint%d_t bits[%" PRId64 "];\n%s number[%" PRId64 "];\n"
                   "} %s = {{",
                   table->dtype == AG_F32 ? 32 : 64, table->count, table->stored_as, table->count,
                   name);
        table->name = ag_c_string(u, "%s.number", name);
    } else {
        ag_c_write(u, "static const %s %s[%" PRId64 "] = {", table->stored_as, name, table->count);
    }
    write_items(u, table->dtype, table->data, table->count,
                as_bits              ? AS_BITS
                : is_narrowed(table) ? AS_INTEGERS
                                     : AS_LITERALS);
    ag_c_write(u, as_bits ? "}};\n" : "};\n");
    u->out = out;
}

const char *ag_c_array_name(ag_c_unit *u, int base, ag_dtype dtype) {
    if (base == AG_BASE_WORKSPACE) return ag_c_string(u, "work->%s", ag_c_field(dtype));
    ag_c_array *array = ag_c_array_at(u, base);
    if (!array->name) write_table(u, array);
    return array->name;
}

static int64_t parts_of(ag_dtype dtype) { return ag_is_complex(dtype) ? 2 : 1; }

ag_address ag_c_occupy(ag_c_unit *u, ag_dtype dtype, int64_t count) {
    ag_dtype real = ag_real_dtype(dtype);
    int64_t first = ag_occupy(&u->work[real], ag_max64(count, 1) * parts_of(dtype));
    return (ag_address){AG_BASE_WORKSPACE, ag_min64(first, INT32_MAX) * ag_dtype_size(real)};
}

void ag_c_vacate(ag_c_unit *u, ag_dtype dtype, ag_address at, int64_t count) {
    ag_vacate(&u->work[ag_real_dtype(dtype)],
              (ag_gap){ag_c_offset(at, dtype), ag_max64(count, 1) * parts_of(dtype)});
}

const char *ag_c_index_plus(ag_c_unit *u, const char *index, int64_t stride, const char *term) {
    if (!stride) return index;
    int64_t size = stride < 0 ? -stride : stride;
    if (size != 1) term = ag_c_string(u, "%" PRId64 " * %s", size, term);
    if (strcmp(index, "0") == 0) return stride < 0 ? ag_c_string(u, "-%s", term) : term;
    return ag_c_string(u, "%s %c %s", index, stride < 0 ? '-' : '+', term);
}

const char *ag_c_index(ag_c_unit *u, int64_t offset, int loops, const int64_t *stride) {
    const char *index = ag_c_string(u, "%" PRId64, offset);
    for (int d = 0; stride && d < loops; d++)
        if (stride[d]) index = ag_c_index_plus(u, index, stride[d], ag_c_string(u, "i%d", d));
    return index;
}

const char *ag_c_element(ag_c_unit *u, int base, ag_dtype dtype, const char *index) {
    const char *element = ag_c_string(u, "%s[%s]", ag_c_array_name(u, base, dtype), index);
    bool casts =
        base != AG_BASE_WORKSPACE && dtype != AG_I64 && is_narrowed(ag_c_array_at(u, base));
    return casts ? ag_c_string(u, "(%s)%s", ag_c_type(dtype), element) : element;
}

const char *ag_c_pointer(ag_c_unit *u, ag_address at, ag_dtype dtype) {
    const char *array = ag_c_array_name(u, at.base, dtype);
    return at.offset ? ag_c_string(u, "%s + %" PRId64, array, ag_c_offset(at, dtype)) : array;
}
