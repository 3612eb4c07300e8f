/* The header of a .npy file: a Python dictionary with the keys descr, fortran_order and shape. */
#ifndef AG_INTEROP_NPY_HEADER_H
#define AG_INTEROP_NPY_HEADER_H

#include "interop/stored_array.h"

#define AG_NPY_MAGIC "\x93NUMPY"
#define AG_NPY_MAGIC_BYTES 6
/* Room for any header that we write. */
#define AG_NPY_WRITTEN_BYTES 320

/* Reads the dictionary in `text`. Returns false with the reason in `why`. */
bool ag_npy_parse(const char *text, ag_stored_array *header, ag_text *why);

/* Writes all that comes before the row-major elements of `type`, and returns its length. */
size_t ag_npy_format(ag_type type, char *start);

#endif
