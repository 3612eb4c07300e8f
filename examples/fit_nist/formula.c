/* NIST writes its models as Fortran does. A few letters are changed in place, so that ag_math reads
 * them and its errors name the file's lines. */
#include "formula.h"

#include "data_set.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = MAX_COLUMNS + MAX_PARAMETERS + 2 };

static const char blanks[] = " \t\n";

/* Where `text` has `word` as a whole name, or NULL. */
static char *find_name(char *text, const char *word) {
    for (char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return at;
    return NULL;
}

/* The slash of a bracket's contents, if they are a quotient. */
static char *slash_of_quotient(char *inside) {
    char *last = NULL;
    for (int depth = 0; *inside && depth >= 0; inside++) {
        depth += (*inside == '(') - (*inside == ')');
        if (depth == 0 && strchr("+-", *inside)) return NULL;
        if (depth == 0 && strchr("*/", *inside)) last = inside;
    }
    return last && *last == '/' ? last : NULL;
}

/* The arctangent of a quotient keeps its quadrant, as Roszman1's certified b1 assumes. */
static void respell(char *text) {
    for (char *c = text; (c = strpbrk(c, "[]")); c++) *c = *c == '[' ? '(' : ')';
    for (char *name; (name = find_name(text, "arctan"));) {
        char *bracket = strchr(name, '('), *slash = bracket ? slash_of_quotient(bracket + 1) : NULL;
        for (const char *c = slash ? " atan2" : "  atan"; *c; c++) *name++ = *c;
        if (slash) *slash = ',';
    }
}

static void blank_out(char *from, const char *to) {
    for (; from < to; from++) *from = *from == '\n' ? '\n' : ' ';
}

/* The value of a first equation "pi = NUMBER", which is then blanked out. */
static double take_pi(char *text) {
    char *name = text + strspn(text, blanks), *end;
    if (find_name(name, "pi") != name) return M_PI;
    char *sign = name + 2 + strspn(name + 2, blanks);
    if (*sign != '=') return M_PI;
    double pi = strtod(sign + 1, &end);
    if (end > sign + 1) blank_out(name, end);
    return pi;
}

static ag_tensor *fail(ag_ctx *ctx, const char *text, const char *problem) {
    int line = 1;
    for (const char *c = text; *c; c++) line += *c == '\n';
    char message[80];
    snprintf(message, sizeof message, "line %d: %s", line, problem);
    return ag_fail(ctx, message);
}

static ag_tensor *model_less_response(const data_set *set, char *text, ag_list in) {
    ag_ctx *ctx = ag_context_of(in.at[0]);
    ag_tensor *value[MAX_OPERANDS] = {ag_number(ctx, take_pi(text)), ag_number(ctx, 0)};
    ag_list operands = {value, 2};
    char names[MAX_OPERANDS * (MAX_NAME + 1)] = "pi,e", *end = names + strlen(names);
    for (int k = 0; k < set->column_count; k++) {
        end += snprintf(end, MAX_NAME + 1, ",%s", set->column_names[k]);
        value[operands.count++] = ag_at(ag_transpose(in.at[1], 0, 1), k);
    }
    bool all_used = true;
    for (int k = 0; k < set->parameter_count; k++) {
        int length = snprintf(end, MAX_NAME + 1, ",b%d", k + 1);
        all_used = all_used && find_name(text, end + 1);
        end += length;
        value[operands.count++] = ag_at(in.at[0], k);
    }

    char *sign = strchr(text, '=');
    if (!sign) return fail(ctx, text, "expected \"=\"");
    *sign = 0;
    ag_tensor *response = ag_math(ctx, text, names, operands);
    blank_out(text, sign + 1);
    ag_tensor *model = ag_math(ctx, text, names, operands);
    if (!find_name(text, "e")) return fail(ctx, text, "the model does not end with \"+ e\"");
    if (!all_used) return fail(ctx, text, "the model leaves out one of its parameters");
    return ag_sub(model, response);
}

ag_tensor *residuals(ag_list in, void *user) {
    const data_set *set = user;
    size_t lines_before = (size_t)set->formula_line - 1;
    char *text = malloc(lines_before + sizeof set->formula);
    if (!text) return ag_fail(ag_context_of(in.at[0]), "no memory for the model");
    memset(text, '\n', lines_before);
    memcpy(text + lines_before, set->formula, sizeof set->formula);
    respell(text);
    ag_tensor *result = model_less_response(set, text, in);
    free(text);
    return result;
}
