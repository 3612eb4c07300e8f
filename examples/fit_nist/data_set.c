#include "data_set.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILE_BYTES = 1 << 24 };
static const char blanks[] = " \t";

typedef struct {
    data_set *set;
    char *rest;
    char *line; /* without its leading blanks; NULL after the last */
    int number;
} reader;

__attribute__((format(printf, 2, 3))) static bool fail(const reader *r, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s: line %d: ", r->set->path, r->number);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    return false;
}

/* Moves to the next line that is not blank. A line ends with LF, CRLF or CR. */
static bool advance(reader *r) {
    while (*r->rest) {
        r->line = r->rest + strspn(r->rest, blanks);
        char *end = r->line + strcspn(r->line, "\r\n");
        r->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != 0);
        *end = 0;
        r->number++;
        if (*r->line) return true;
    }
    r->line = NULL;
    return false;
}

static bool starts_with(const reader *r, const char *word) {
    return r->line && strncasecmp(r->line, word, strlen(word)) == 0;
}

/* The N of a line that starts "N word", or else 0. */
static long count_of(const reader *r, const char *word) {
    char *end;
    long count = strtol(r->line, &end, 10);
    return strncasecmp(end + strspn(end, blanks), word, strlen(word)) == 0 ? count : 0;
}

static bool read_number(const reader *r, char **cursor, double *number) {
    char *start = *cursor + strspn(*cursor, blanks);
    size_t length = strcspn(start, blanks);
    if (length == 0) return fail(r, "a number is missing");
    *number = strtod(start, cursor);
    if (*cursor == start + length && isfinite(*number)) return true;
    return fail(r, "\"%.*s\" is not a finite number", length < 40 ? (int)length : 40, start);
}

static bool read_model(reader *r) {
    data_set *set = r->set;
    long rows = 0, parameters = 0;
    while (advance(r) && !starts_with(r, "Model:"))
        if (count_of(r, "Observations")) rows = count_of(r, "Observations");
    if (!r->line) return fail(r, "the file ends before \"Model:\"");
    if (rows < 1 || rows > MAX_FILE_BYTES / 4)
        return fail(r, "no usable count of \"Observations\" precedes the model");
    if (advance(r)) parameters = count_of(r, "Parameter");
    if (!r->line || parameters < 1 || parameters > MAX_PARAMETERS)
        return fail(r, "expected \"N Parameters\", with N from 1 to %d", MAX_PARAMETERS);
    if (parameters >= rows) return fail(r, "%ld observations are too few for a fit", rows);
    set->row_count = (int)rows;
    set->parameter_count = (int)parameters;

    int line = set->formula_line = r->number;
    for (size_t used = 0; advance(r) && !starts_with(r, "Start");) {
        size_t length = strlen(r->line);
        if (used + length + (r->number - line) >= MAX_FORMULA)
            return fail(r, "the model is longer than %d characters", MAX_FORMULA);
        for (; line < r->number; line++) set->formula[used++] = '\n';
        memcpy(set->formula + used, r->line, length + 1);
        used += length;
    }
    return r->line || fail(r, "the file ends before the starting values");
}

static bool read_start(reader *r) {
    while (starts_with(r, "Start")) advance(r);
    for (int k = 0; k < r->set->parameter_count; k++, advance(r)) {
        char *cursor = NULL;
        bool named = starts_with(r, "b") && strtol(r->line + 1, &cursor, 10) == k + 1;
        if (named) cursor += strspn(cursor, blanks);
        if (!named || *cursor++ != '=')
            return fail(r, "expected \"b%d =\" and its starting values", k + 1);
        double first;
        if (!read_number(r, &cursor, &first) || !read_number(r, &cursor, &r->set->start[k]))
            return false;
        /* One lost starting value would put a certified one in the second's place. */
        int further = 0;
        for (char *word = strtok(cursor, blanks); word; word = strtok(NULL, blanks)) further++;
        if (further != 0 && further != 2)
            return fail(r, "expected 2 or 4 values, not %d", 2 + further);
    }
    return true;
}

static bool read_rows(reader *r) {
    data_set *set = r->set;
    while (r->line && !starts_with(r, "Data:")) advance(r);
    if (!r->line) return fail(r, "the file ends before \"Data:\" and the names of the columns");
    for (char *name = strtok(r->line + strlen("Data:"), blanks); name;
         name = strtok(NULL, blanks)) {
        if (set->column_count == MAX_COLUMNS || strlen(name) >= MAX_NAME)
            return fail(r, "at most %d columns are read, with names under %d letters", MAX_COLUMNS,
                        MAX_NAME);
        memcpy(set->column_names[set->column_count++], name, strlen(name) + 1);
    }
    if (set->column_count < 2) return fail(r, "expected the names of a response and a predictor");

    double *next = set->rows = calloc((size_t)set->row_count * set->column_count, sizeof(double));
    if (!next) return fail(r, "no memory for the observations");
    for (int row = 0; row < set->row_count; row++) {
        if (!advance(r))
            return fail(r, "the file ends after %d of %d observations", row, set->row_count);
        char *cursor = r->line;
        for (int k = 0; k < set->column_count; k++)
            if (!read_number(r, &cursor, next++)) return false;
        if (cursor[strspn(cursor, blanks)])
            return fail(r, "more than %d values", set->column_count);
    }
    return !advance(r) || fail(r, "more than the %d observations of the header", set->row_count);
}

bool read_data_set(const char *path, data_set *set) {
    *set = (data_set){.path = path};
    char *text = calloc(MAX_FILE_BYTES + 1, 1);
    FILE *file = text ? fopen(path, "rb") : NULL;
    size_t length = file ? fread(text, 1, MAX_FILE_BYTES, file) : 0;
    reader r = {.set = set, .rest = text};
    bool good = false;
    if (!file || ferror(file)) {
        fprintf(stderr, "%s: %s\n", path, strerror(errno));
    } else if (length == 0) {
        fprintf(stderr, "%s: the file is empty\n", path);
    } else if (length == MAX_FILE_BYTES) {
        fprintf(stderr, "%s: larger than %d bytes\n", path, MAX_FILE_BYTES - 1);
    } else if (strlen(text) < length) {
        while (advance(&r)) continue;
        fail(&r,
             "a zero byte follows: the file is damaged, or is UTF-16; save it as ASCII or UTF-8");
    } else {
        good = read_model(&r) && read_start(&r) && read_rows(&r);
    }
    if (file) fclose(file);
    free(text);
    return good;
}
