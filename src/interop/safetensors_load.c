/* Loads a safetensors file. The whole header is checked before any tensor is made. */
#include "interop/safetensors.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    ag_stored_array stored;
    int64_t begin, end;
} entry;

/* json-c would cut a name short at an escaped zero. */
static bool escapes_zero(const char *text) {
    for (; (text = strchr(text, '\\')) && text[1]; text += 2)
        if (strncmp(text, "\\u0000", strlen("\\u0000")) == 0) return true;
    return false;
}

json_object *ag_parse_safetensors_header(const ag_file *in, const char *text, size_t length) {
    if (strlen(text) < length || escapes_zero(text))
        return ag_refuse_file(in, "its header holds a zero byte");
    json_tokener *parser = json_tokener_new();
    if (!parser) return ag_error(in->ctx, AG_ERROR_MEMORY, in->op, AG_EMPTY, "out of memory");
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *header = json_tokener_parse_ex(parser, text, (int)length + 1);
    if (!header)
        ag_refuse_file(in, "its header is not valid JSON (%s at byte %zu)",
                       json_tokener_error_desc(json_tokener_get_error(parser)),
                       json_tokener_get_parse_end(parser));
    json_tokener_free(parser);
    return header;
}

static json_object *read_header(const ag_file *in) {
    unsigned char start[9] = {0};
    if (!ag_read_part(in, "header", start, sizeof start)) return NULL;
    uint64_t length = 0;
    for (int k = 7; k >= 0; k--) length = length << 8 | start[k];
    if (start[8] != '{' || !length)
        return ag_refuse_archive(in, start)
                   ? NULL
                   : ag_refuse_file(in,
                                    "it is not a safetensors file, whose ninth byte would be {");
    if (length > AG_LONGEST_SAFETENSORS_HEADER)
        return ag_refuse_file(in, "its header is past the limit of 16 MiB");
    char *text = ag_expect_part(in, "header", length - 1) ? ag_scratch(in->ctx, length + 1) : NULL;
    if (!text || !ag_read_part(in, "header", text + 1, length - 1)) return NULL;
    text[0] = '{';
    return ag_parse_safetensors_header(in, text, length);
}

/* The number of integers in a field, of which up to `most` are kept. -1 unless it is a list of
 * integers that are not negative. */
static int64_t read_integers(const json_object *fields, const char *key, int64_t *to, size_t most) {
    const json_object *list = json_object_object_get(fields, key);
    if (!json_object_is_type(list, json_type_array)) return -1;
    size_t count = json_object_array_length(list);
    for (size_t k = 0; k < count && k < most; k++) {
        const json_object *item = json_object_array_get_idx(list, k);
        if (!json_object_is_type(item, json_type_int) || (to[k] = json_object_get_int64(item)) < 0)
            return -1;
    }
    return (int64_t)count;
}

static const ag_safetensors_type *type_named(const char *name) {
    for (size_t k = 0; k < sizeof ag_safetensors_types / sizeof *ag_safetensors_types; k++)
        if (strcmp(ag_safetensors_types[k].name, name) == 0) return &ag_safetensors_types[k];
    return NULL;
}

static bool read_entry(const ag_file *in, const json_object *fields, entry *e) {
    ag_stored_array *stored = &e->stored;
    json_object *dtype = json_object_object_get(fields, "dtype");
    int64_t offset[2] = {0}, rank = read_integers(fields, "shape", stored->shape, AG_MAX_RANK);
    if (!json_object_is_type(dtype, json_type_string) || rank < 0 ||
        read_integers(fields, "data_offsets", offset, 2) != 2)
        return ag_refuse_file(in, "\"%.80s\" lacks a valid dtype, shape or data_offsets", e->name);
    const ag_safetensors_type *type = type_named(json_object_get_string(dtype));
    if (!type)
        return ag_refuse_file(in, "\"%.80s\" has the type %.20s, which is not supported", e->name,
                              json_object_get_string(dtype));
    if (rank > AG_MAX_RANK)
        return ag_refuse_file(in, "\"%.80s\" has more axes than the limit of %d", e->name,
                              AG_MAX_RANK);
    stored->kind = type->kind, stored->bytes = type->bytes, stored->dtype = type->dtype;
    stored->swapped = AG_IS_BIG_ENDIAN, stored->rank = (int)rank;
    e->begin = offset[0], e->end = offset[1];
    ag_type wide = {type->dtype, stored->rank, stored->shape};
    if (!ag_check_type(in->ctx, in->op, AG_EMPTY, wide)) return false;
    long long needed = ag_elements(wide) * type->bytes, given = e->end - e->begin;
    return needed == given ||
           ag_refuse_file(in, "\"%.80s\" needs %lld bytes, but its offsets give it %lld", e->name,
                          needed, given);
}

static int by_offsets(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool fill_the_file(const ag_file *in, const entry *sorted, int count) {
    int64_t end = 0;
    for (const entry *e = sorted; e < sorted + count; end = e++->end)
        if (e->begin != end)
            return ag_refuse_file(in, "\"%.80s\" %s", e->name,
                                  e->begin < end ? "overlaps another tensor"
                                                 : "follows a gap, or a name is there twice");
    return ag_expect_part(in, "data", (size_t)end);
}

static bool read_tensors(const ag_file *in, json_object *header, ag_dict *dict) {
    json_object_object_del(header, AG_SAFETENSORS_METADATA);
    int count = json_object_object_length(header), listed = 0;
    if (count > AG_MAX_ENTRIES)
        return ag_refuse_file(in, "it has more tensors than the limit of %d", AG_MAX_ENTRIES);
    entry *entries = ag_scratch(in->ctx, sizeof *entries * (size_t)count);
    ag_tensor *unread = ag_number(in->ctx, 0);
    if (!entries) return false;
    json_object_object_foreach(header, name, fields) {
        entries[listed].name = name;
        if (!read_entry(in, fields, &entries[listed++]) || !ag_put(dict, unread, "%s", name))
            return false;
    }
    qsort(entries, (size_t)count, sizeof *entries, by_offsets);
    if (!fill_the_file(in, entries, count)) return false;
    for (const entry *e = entries; e < entries + count; e++)
        if (!ag_put(dict, ag_named(ag_read_stored_array(in, &e->stored), e->name), "%s", e->name))
            return false;
    return fgetc(in->stream) == EOF || ag_refuse_file(in, "it goes on after its last tensor");
}

ag_dict *ag_load_safetensors(ag_ctx *ctx, const char *path) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_file in = {ctx, "load_safetensors", path, NULL};
    if (!ag_usable(ctx) || !ag_open_file(&in)) return NULL;
    ag_dict *dict = ag_dict_new(ctx);
    size_t height = ctx->height;
    json_object *header = dict ? read_header(&in) : NULL;
    bool done = header && read_tensors(&in, header, dict);
    json_object_put(header);
    fclose(in.stream);
    ag_unwind(ctx, height - (dict && !done), AG_EMPTY);
    return done ? dict : NULL;
}
