/* The elements of an array in a file, which may be narrower than any ag_dtype. */
#ifndef AG_INTEROP_STORED_ARRAY_H
#define AG_INTEROP_STORED_ARRAY_H

#include "interop/files.h"

typedef struct {
    char kind;    /* NumPy's b, i, u, f or c; or t for the top half of an f32, which is bf16 */
    int bytes;    /* of an element in the file */
    bool swapped; /* its byte order is not this machine's */
    bool column_major;
    ag_dtype dtype; /* of the tensor that holds it */
    int rank;
    int64_t shape[AG_MAX_RANK];
} ag_stored_array;

/* Reads the elements that follow in the file, as a tensor that the context owns. */
ag_tensor *ag_read_stored_array(const ag_file *in, const ag_stored_array *stored);

#endif
