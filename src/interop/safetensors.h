/* The safetensors format: the length of a header in 8 bytes, that header, and then the elements of
 * all tensors without a gap, row-major and little-endian. The header is JSON, such as
 *
 *     {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {...}} */
#ifndef AG_INTEROP_SAFETENSORS_H
#define AG_INTEROP_SAFETENSORS_H

#include "interop/dictionary.h"
#include "interop/stored_array.h"

#include <json-c/json.h>

#define AG_SAFETENSORS_METADATA "__metadata__"
#define AG_LONGEST_SAFETENSORS_HEADER (16 << 20)
#define AG_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct {
    const char *name;
    char kind; /* as in an ag_stored_array */
    int bytes;
    ag_dtype dtype;
} ag_safetensors_type;

/* The first ones are those of our own types, in their order. */
static const ag_safetensors_type ag_safetensors_types[] = {
    {"BOOL", 'b', 1, AG_BOOL}, {"I64", 'i', 8, AG_I64}, {"F32", 'f', 4, AG_F32},
    {"F64", 'f', 8, AG_F64},   {"C64", 'c', 8, AG_C64}, {"F16", 'f', 2, AG_F32},
    {"BF16", 't', 2, AG_F32},  {"I8", 'i', 1, AG_I64},  {"I16", 'i', 2, AG_I64},
    {"I32", 'i', 4, AG_I64},   {"U8", 'u', 1, AG_I64},  {"U16", 'u', 2, AG_I64},
    {"U32", 'u', 4, AG_I64},   {"U64", 'u', 8, AG_I64}};

/* Parses a header, which ends in a zero after `length` bytes. The caller puts the object. NULL
 * after an error. */
json_object *ag_parse_safetensors_header(const ag_file *in, const char *text, size_t length);

#endif
