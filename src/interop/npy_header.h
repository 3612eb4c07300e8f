/* The header of a .npy file: a Python dictionary with the keys descr, fortran_order and shape. */
#ifndef AG_INTEROP_NPY_HEADER_H
#define AG_INTEROP_NPY_HEADER_H

#include "core/error.h"

#define AG_NPY_MAGIC "\x93NUMPY"
#define AG_NPY_MAGIC_BYTES 6
/* Room for any header that we write. */
#define AG_NPY_WRITTEN_BYTES 320

typedef struct {
    char kind;    /* NumPy's: b, i, u, f or c */
    int bytes;    /* of an element in the file */
    bool swapped; /* its byte order is not this machine's */
    bool column_major;
    ag_dtype dtype; /* of the tensor that holds it */
    int rank;
    int64_t shape[AG_MAX_RANK];
} ag_npy_header;

/* Reads the dictionary in `text`. Returns false with the reason in `why`. */
bool ag_npy_parse(const char *text, ag_npy_header *header, ag_text *why);

/* Writes all that comes before the row-major elements of `type`, and returns its length. */
size_t ag_npy_format(ag_type type, char *start);

#endif
