/* Parses and writes the header of a .npy file, which npy_header.h describes. */
#include "interop/npy_header.h"

#include <stdlib.h>
#include <string.h>

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
#define REFUSE(why, ...) (snprintf((why)->text, sizeof(why)->text, __VA_ARGS__), false)

/* The first entry for each dtype is the one that is written. */
static const struct {
    const char *code;
    ag_dtype dtype;
} formats[] = {{"b1", AG_BOOL},  {"i8", AG_I64}, {"f4", AG_F32}, {"f8", AG_F64}, {"c8", AG_C64},
               {"c16", AG_C128}, {"i1", AG_I64}, {"i2", AG_I64}, {"i4", AG_I64}, {"u1", AG_I64},
               {"u2", AG_I64},   {"u4", AG_I64}, {"u8", AG_I64}, {"f2", AG_F32}};

static void skip_space(const char **at) { *at += strspn(*at, " \t\r\n"); }

static bool take(const char **at, const char *word) {
    skip_space(at);
    if (strncmp(*at, word, strlen(word)) != 0) return false;
    *at += strlen(word);
    return true;
}

typedef struct {
    char text[32];
} short_string;

static bool take_string(const char **at, short_string *out) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end) return false;
    *out = (short_string){""};
    for (size_t k = 0; k + 1 < sizeof out->text && *at + k < end; k++)
        out->text[k] = (char)((*at)[k] >= ' ' && (*at)[k] <= '~' ? (*at)[k] : '?');
    *at = end + 1;
    return true;
}

static const char *what_else(char kind) {
    switch (kind) {
    case 'O': return "Python objects";
    case 'V': return "raw records";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    case 'f':
    case 'c': return "numbers of an unsupported precision";
    default: return "elements of an unknown type";
    }
}

static bool parse_descr(const char **at, ag_stored_array *header, ag_text *why) {
    short_string descr;
    if (take(at, "[") || take(at, "("))
        return REFUSE(why, "it holds records (a structured type); save each field by itself");
    if (!take_string(at, &descr)) return false;
    char order = descr.text[0];
    const char *code = descr.text + (order && strchr("<>|=", order));
    for (size_t k = 0; k < sizeof formats / sizeof *formats; k++) {
        if (strcmp(code, formats[k].code) != 0) continue;
        header->kind = code[0];
        header->bytes = (int)strtol(code + 1, NULL, 10);
        header->dtype = formats[k].dtype;
        header->swapped = (order == '<' || order == '>') && order != NATIVE_ORDER;
        return true;
    }
    return REFUSE(why, "it holds %s ('%s')", what_else(code[0]), descr.text);
}

static bool parse_order(const char **at, ag_stored_array *header, ag_text *why) {
    (void)why;
    header->column_major = take(at, "True");
    return header->column_major || take(at, "False");
}

static bool parse_shape(const char **at, ag_stored_array *header, ag_text *why) {
    if (!take(at, "(")) return false;
    header->rank = 0;
    while (!take(at, ")")) {
        char *end;
        int64_t size = strtoll(*at, &end, 10);
        if (end == *at) return false;
        if (header->rank == AG_MAX_RANK)
            return REFUSE(why, "its rank is past the limit of %d", AG_MAX_RANK);
        header->shape[header->rank++] = size;
        *at = end + (*end == 'L'); /* as Python 2 wrote it */
        if (!take(at, ",")) return take(at, ")");
    }
    return true;
}

bool ag_npy_parse(const char *text, ag_stored_array *header, ag_text *why) {
    static const struct {
        const char *name;
        bool (*parse)(const char **at, ag_stored_array *header, ag_text *why);
    } keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    enum { KEYS = sizeof keys / sizeof *keys };

    bool seen[KEYS] = {false}, fine = take(&text, "{");
    *why = (ag_text){"its header is malformed"};
    while (fine && !take(&text, "}")) {
        short_string key;
        if (!take_string(&text, &key) || !take(&text, ":")) return false;
        int k = 0;
        while (k < KEYS && strcmp(key.text, keys[k].name) != 0) k++;
        if (k == KEYS) return REFUSE(why, "its header has the unknown key '%s'", key.text);
        fine = seen[k] = keys[k].parse(&text, header, why);
        fine = fine && (take(&text, ",") || *text == '}');
    }
    skip_space(&text);
    if (!fine || *text) return false;
    for (int k = 0; k < KEYS; k++)
        if (!seen[k]) return REFUSE(why, "its header lacks the key '%s'", keys[k].name);
    return true;
}

size_t ag_npy_format(ag_type type, char *start) {
    enum { PREFIX = AG_NPY_MAGIC_BYTES + 4 };
    const char *code = "";
    for (size_t k = sizeof formats / sizeof *formats; k-- > 0;)
        if (formats[k].dtype == type.dtype) code = formats[k].code;
    char *at = start + PREFIX;
    at += sprintf(at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                  type.dtype == AG_BOOL ? '|' : NATIVE_ORDER, code);
    for (int d = 0; d < type.rank; d++)
        at += sprintf(at, "%s%lld", d ? ", " : "", (long long)type.shape[d]);
    at += sprintf(at, "%s), }", type.rank == 1 ? "," : "");

    size_t used = (size_t)(at - start), whole = (size_t)ag_round_up((int64_t)used + 1, 64);
    memset(at, ' ', whole - used);
    start[whole - 1] = '\n';
    size_t length = whole - PREFIX;
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(start, AG_NPY_MAGIC, sizeof AG_NPY_MAGIC);
    memcpy(start + AG_NPY_MAGIC_BYTES, version_and_length, sizeof version_and_length);
    return whole;
}
