/* A nonlinear regression problem in the format of NIST's Statistical Reference Datasets. */
#ifndef DATA_SET_H
#define DATA_SET_H

#include <stdbool.h>

enum { MAX_PARAMETERS = 32, MAX_COLUMNS = 8, MAX_NAME = 16, MAX_FORMULA = 2048 };

typedef struct {
    const char *path;
    /* The equations of the header, line for line, and the number of their first line. */
    char formula[MAX_FORMULA];
    int formula_line;
    int parameter_count;
    double start[MAX_PARAMETERS]; /* the second starting point */
    int column_count, row_count;
    char column_names[MAX_COLUMNS][MAX_NAME];
    double *rows; /* row-major; the caller frees it, after a failure too */
} data_set;

/* Reads the file, apart from its certified values. On failure, says why on standard error. */
bool read_data_set(const char *path, data_set *set);

#endif
