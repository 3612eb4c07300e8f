/* Reads the elements of an array, and widens them to a type of ours. */
#include "interop/stored_array.h"

#include <math.h>
#include <string.h>

static void swap_bytes(char *data, size_t bytes, size_t width) {
    for (char *number = data; number < data + bytes; number += width)
        for (char *a = number, *b = number + width - 1; a < b; a++, b--) {
            char first = *a;
            *a = *b, *b = first;
        }
}

static float from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

typedef union {
    uint8_t u1;
    uint16_t u2;
    uint32_t u4;
} narrow;

static int64_t from_integer(narrow value, const ag_stored_array *stored) {
    int64_t wide = stored->bytes == 1 ? value.u1 : stored->bytes == 2 ? value.u2 : value.u4;
    int64_t range = (int64_t)1 << 8 * stored->bytes;
    return stored->kind == 'i' && wide >= range / 2 ? wide - range : wide;
}

/* The file's elements lie at the start of the tensor's memory, so they are widened from the end. */
static void widen(const ag_stored_array *stored, ag_tensor *x) {
    for (int64_t k = x->count - 1; k >= 0; k--) {
        narrow value = {.u4 = 0};
        memcpy(&value, x->data + k * stored->bytes, (size_t)stored->bytes);
        if (x->dtype == AG_BOOL)
            ((bool *)x->data)[k] = value.u1 != 0;
        else if (stored->kind == 't')
            memcpy(x->data + k * sizeof(float), &(uint32_t){(uint32_t)value.u2 << 16},
                   sizeof(float));
        else if (x->dtype == AG_F32)
            ((float *)x->data)[k] = from_half(value.u2);
        else
            ((int64_t *)x->data)[k] = from_integer(value, stored);
    }
}

ag_tensor *ag_read_stored_array(const ag_file *in, const ag_stored_array *stored) {
    ag_type type = {stored->dtype, stored->rank, stored->shape};
    if (!ag_check_type(in->ctx, in->op, AG_EMPTY, type)) return NULL;
    size_t bytes = (size_t)(ag_elements(type) * stored->bytes);
    /* A damaged shape must not cost its memory first. */
    if (!ag_expect_part(in, "data", bytes)) return NULL;
    ag_tensor *x = ag_tensor_new(in->ctx, type);
    if (!x || !ag_read_part(in, "data", x->data, bytes)) return NULL;

    if (stored->swapped) swap_bytes(x->data, bytes, (size_t)stored->bytes >> (stored->kind == 'c'));
    if (x->dtype == AG_BOOL || stored->bytes < ag_dtype_size(x->dtype)) widen(stored, x);
    for (int64_t k = 0; stored->kind == 'u' && k < x->count; k++)
        if (((int64_t *)x->data)[k] < 0)
            return ag_refuse_file(in, "it holds an unsigned integer that is too large for i64");
    if (!stored->column_major) return x;
    int64_t stride[AG_MAX_RANK];
    for (int d = 0; d < type.rank; d++) stride[d] = ag_product(type.shape, d);
    return ag_tensor_on(in->ctx, type, stride, x->data, x);
}
