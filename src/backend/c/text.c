/* The texts of a unit: strings, indented lines, literals, helpers and functions. */
#include "backend/c/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define LIST_WIDTH 72

const char *ag_c_formatted(ag_c_unit *u, const char *format, va_list values) {
    char brief[256];
    va_list again;
    va_copy(again, values);
    int length = u->failed ? -1 : vsnprintf(brief, sizeof brief, format, values);
    char *text = length < 0 ? NULL : ag_allocate(u->memory, length + 1L, 1);
    if (text && length < (int)sizeof brief)
        memcpy(text, brief, (size_t)length + 1);
    else if (text)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    u->failed = !text;
    return text ? text : "";
}

const char *ag_c_string(ag_c_unit *u, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *text = ag_c_formatted(u, format, values);
    va_end(values);
    return text;
}

void ag_c_append(ag_c_unit *u, ag_c_text *text, const char *bytes, int64_t count) {
    if (u->failed || !count) return;
    u->failed = !ag_reserve(u->memory, &text->chars.at, text->chars.count, &text->chars.capacity,
                            (int32_t)ag_min64(count, INT32_MAX), 1);
    if (u->failed) return;
    memcpy(text->chars.at + text->chars.count, bytes, (size_t)count);
    text->chars.count += (int32_t)count;
}

void ag_c_add_item(ag_c_unit *u, ag_c_text *list, const char *item) {
    int64_t length = (int64_t)strlen(item), column = 0, count = list->chars.count;
    while (column < count && list->chars.at[count - column - 1] != '\n') column++;
    const char *comma = !count ? "" : column + length > LIST_WIDTH ? ",\n    " : ", ";
    ag_c_append(u, list, comma, (int64_t)strlen(comma));
    ag_c_append(u, list, item, length);
}

const char *ag_c_finished(ag_c_unit *u, ag_c_text *list) {
    ag_c_append(u, list, "", 1);
    return u->failed ? "" : list->chars.at;
}

static void put(ag_c_unit *u, const char *text) {
    ag_c_append(u, u->out, text, (int64_t)strlen(text));
}

/* Returns the end of the line. */
static const char *write_line(ag_c_unit *u, const char *line) {
    int indent = *line == '#' || *line == '\n' || !*line ? 0 : u->out->depth - (*line == '}');
    for (int k = 0; k < indent; k++) put(u, "    ");
    for (;; line++) {
        size_t plain = strcspn(line, "@{}\n");
        ag_c_append(u, u->out, line, (int64_t)plain);
        line += plain;
        if (!*line || *line == '\n') break;
        if (*line == '@') {
            put(u, line[1] == '@' ? (line++, u->capitals) : u->name);
        } else {
            u->out->depth += *line == '{' ? 1 : -1;
            ag_c_append(u, u->out, line, 1);
        }
    }
    put(u, "\n");
    return line;
}

void ag_c_write(ag_c_unit *u, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *line = ag_c_formatted(u, format, values);
    va_end(values);
    while (*(line = write_line(u, line))) line++;
}

/* Whether the byte at `at`, which follows `before`, could open or close a comment, join two lines,
 * make a trigraph, or turn the direction of the text. */
static bool is_hazard(char before, const unsigned char *at) {
    if (*at == '/') return before == '*';
    if (*at == '*') return before == '/';
    if (*at == '?') return before == '?';
    if (*at == '\\') return at[1] <= ' ';
    if (*at == 0xE2)
        return (at[1] == 0x80 && at[2] >= 0xAA && at[2] <= 0xAE) ||
               (at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9);
    return *at < ' ' || *at == 0x7F;
}

void ag_c_write_remark(ag_c_unit *u, const char *remark) {
    for (const char *line = remark;; line++) {
        put(u, *line && *line != '\n' ? " * " : " *");
        for (char before = ' '; *line && *line != '\n'; before = *line++) {
            const unsigned char *byte = (const unsigned char *)line;
            if (!is_hazard(before, byte)) {
                ag_c_append(u, u->out, line, 1);
                continue;
            }
            int bytes = *byte == 0xE2 ? 3 : 1;
            for (int k = 0; k < bytes; k++) put(u, ag_c_string(u, "\\x%02x", byte[k]));
            line += bytes - 1;
        }
        put(u, "\n");
        if (!*line) return;
    }
}

const char *ag_c_replaced(ag_c_unit *u, const char *text, const char *from, const char *to) {
    if (!strstr(text, from)) return text;
    ag_c_text result = {0};
    for (const char *found; (found = strstr(text, from)); text = found + strlen(from)) {
        ag_c_append(u, &result, text, found - text);
        ag_c_append(u, &result, to, (int64_t)strlen(to));
    }
    ag_c_append(u, &result, text, (int64_t)strlen(text));
    return ag_c_finished(u, &result);
}

const char *ag_c_type(ag_dtype dtype) {
    static const char *const names[] = {"bool", "int64_t", "float", "double"};
    return names[ag_real_dtype(dtype)];
}

const char *ag_c_typed(ag_c_unit *u, ag_dtype dtype, const char *text) {
    dtype = ag_real_dtype(dtype);
    text = ag_c_replaced(u, text, "$T", ag_c_type(dtype));
    text = ag_c_replaced(u, text, "$D", ag_dtype_name(dtype));
    return ag_c_replaced(u, text, "$f", dtype == AG_F32 ? "f" : "");
}

bool ag_c_is_first_use(ag_c_unit *u, const char *helper) {
    for (int k = 0; k < u->helper_names.count; k++)
        if (strcmp(u->helper_names.at[k], helper) == 0) return false;
    u->failed = u->failed || !AG_APPEND(u->memory, u->helper_names, helper);
    return true;
}

const char *ag_c_helper(ag_c_unit *u, ag_dtype dtype, const char *name, const char *definition) {
    name = ag_c_string(u, "@_%s_%s", name, ag_dtype_name(ag_real_dtype(dtype)));
    if (!ag_c_is_first_use(u, name)) return name;
    ag_c_text *out = u->out;
    u->out = &u->helpers;
    ag_c_write(u, "%s\n", ag_c_typed(u, dtype, ag_c_replaced(u, definition, "$N", name)));
    u->out = out;
    return name;
}

const char *ag_c_beats(ag_c_unit *u, ag_dtype dtype, const char *next, const char *best,
                       bool least) {
    if (dtype == AG_I64) return ag_c_string(u, "%s %c %s", next, least ? '<' : '>', best);
    return ag_c_string(u, "!(%s %c= %s) && %s == %s", next, least ? '>' : '<', best, best, best);
}

/* With the fewest digits that give the number back. */
static const char *real_literal(ag_c_unit *u, double number, bool single) {
    if (isnan(number)) return "NAN";
    if (isinf(number)) return number < 0 ? "-INFINITY" : "INFINITY";
    char text[40];
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == number) break;
    }
    return ag_c_string(u, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", single ? "f" : "");
}

const char *ag_c_literal(ag_c_unit *u, ag_dtype dtype, const void *element) {
    switch (dtype) {
    case AG_BOOL: return *(const char *)element ? "1" : "0";
    case AG_I64: {
        int64_t integer = *(const int64_t *)element;
        return integer == INT64_MIN ? "INT64_MIN" : ag_c_string(u, "%" PRId64, integer);
    }
    case AG_F32: return real_literal(u, *(const float *)element, true);
    default: return real_literal(u, *(const double *)element, false);
    }
}

void ag_c_begin_function(ag_c_unit *u, ag_c_function *f, const char *role, const char *comment,
                         ag_c_signature signature) {
    *f = (ag_c_function){u->function, ag_c_string(u, "@_%s%d", role, ++u->functions_begun),
                         signature, .text.depth = 0};
    u->function = f;
    u->out = &f->text;
    const char *unused = ag_c_replaced(u, signature.arguments, ", ", ", (void)");
    ag_c_write(u, "/* %s */\nstatic int %s(\n    %s) {\n(void)%s;", comment, f->name,
               signature.parameters, ag_c_replaced(u, unused, "\n    ", "\n    (void)"));
}

void ag_c_end_function(ag_c_unit *u, const char *result) {
    const ag_c_function *f = u->function;
    ag_c_write(u, "return %s;\n}\n", result);
    ag_c_append(u, &u->functions, f->text.chars.at, f->text.chars.count);
    u->function = f->outer;
    u->out = f->outer ? &f->outer->text : &u->functions;
}

const char *ag_c_fail(ag_c_unit *u, ag_c_failure failure) {
#define STATEMENT(name, meaning) "return @@_" #name ";",
    static const char *const statements[] = {AG_C_FAILURES(STATEMENT)};
    u->failures_written++;
    return statements[failure];
}

void ag_c_write_call(ag_c_unit *u, const char *function, const char *arguments, bool can_fail) {
    ag_c_write(
        u, can_fail ? "{\nconst int status = %s(%s);\nif (status) return status;\n}" : "%s(%s);",
        function, arguments);
}
