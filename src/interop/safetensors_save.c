/* Saves a dictionary as a safetensors file. */
#include "core/level.h"
#include "interop/safetensors.h"

#include <string.h>

#define WORD 8 /* the bytes of the header's length, and the alignment of the data */

static bool add_field(json_object *object, const char *key, json_object *value) {
    bool added = object && value && json_object_object_add(object, key, value) == 0;
    if (!added) json_object_put(value);
    return added;
}

static json_object *list_of(const int64_t *integers, int count) {
    json_object *list = json_object_new_array();
    for (int k = 0; list && k < count; k++) {
        json_object *item = json_object_new_int64(integers[k]);
        if (item && json_object_array_add(list, item) == 0) continue;
        json_object_put(item), json_object_put(list);
        return NULL;
    }
    return list;
}

static bool describe(json_object *header, const char *name, ag_type type, int64_t begin) {
    json_object *fields = json_object_new_object();
    return add_field(header, name, fields) &&
           add_field(fields, "dtype",
                     json_object_new_string(ag_safetensors_types[type.dtype].name)) &&
           add_field(fields, "shape", list_of(type.shape, type.rank)) &&
           add_field(fields, "data_offsets",
                     list_of((int64_t[]){begin, begin + ag_bytes_of(type)}, 2));
}

/* The widest types come first, so that a reader can map each tensor at an aligned address. */
static bool lay_out(const ag_file *out, const ag_dict *dict, ag_file_part *part, int64_t *begin) {
    for (int k = 0; k < dict->count; k++) {
        if (!ag_plain_value(out->op, dict->tensor[k])) return false;
        if (dict->tensor[k]->dtype == AG_C128)
            return ag_refuse_file(out, "\"%.80s\" is c128, which the format lacks", dict->name[k]);
        if (strcmp(dict->name[k], AG_SAFETENSORS_METADATA) == 0)
            return ag_refuse_file(out, "the format reserves the name " AG_SAFETENSORS_METADATA);
    }
    int64_t offset = 0;
    for (int size = WORD; size; size /= 2)
        for (int k = 0; k < dict->count; k++) {
            ag_tensor *x = dict->tensor[k];
            if (ag_dtype_size(x->dtype) != size) continue;
            *part++ = (ag_file_part){ag_data(x), (size_t)ag_bytes_of(x->type)};
            begin[k] = offset;
            offset += ag_bytes_of(x->type);
        }
    return ag_usable(out->ctx);
}

/* Parsing the header again finds a name that is not UTF-8. */
static void write_file(const ag_file *out, const char *text, ag_file_part *part, int parts) {
    size_t length = strlen(text), padding = -length % WORD;
    if (length + padding > AG_LONGEST_SAFETENSORS_HEADER) {
        ag_refuse_file(out, "the header would be past the limit of 16 MiB");
        return;
    }
    if (!json_object_put(ag_parse_safetensors_header(out, text, length))) return;
    unsigned char size[WORD];
    for (int k = 0; k < WORD; k++) size[k] = (unsigned char)((uint64_t)(length + padding) >> 8 * k);
    part[0] = (ag_file_part){size, WORD};
    part[1] = (ag_file_part){text, length};
    part[2] = (ag_file_part){"        ", padding};
    ag_save_file(out->ctx, out->op, out->path, part, parts);
}

static void save(const ag_file *out, const ag_dict *dict) {
    enum { HEADER_PARTS = 3 };
    int parts = HEADER_PARTS + dict->count;
    ag_file_part *part = ag_scratch(out->ctx, sizeof *part * (size_t)parts);
    int64_t *begin = ag_scratch(out->ctx, sizeof *begin * (size_t)dict->count);
    if (!part || !begin || !lay_out(out, dict, part + HEADER_PARTS, begin)) return;
    json_object *header = json_object_new_object();
    bool whole = header;
    for (int k = 0; whole && k < dict->count; k++)
        whole = describe(header, dict->name[k], dict->tensor[k]->type, begin[k]);
    const char *text =
        whole ? json_object_to_json_string_ext(header, JSON_C_TO_STRING_PLAIN) : NULL;
    if (text)
        write_file(out, text, part, parts);
    else
        ag_error(out->ctx, AG_ERROR_MEMORY, out->op, AG_EMPTY, "out of memory");
    json_object_put(header);
}

ag_code ag_save_safetensors(const char *path, ag_dict *dict) {
    AG_HOLD_FOR_DICT(dict, AG_ERROR_STATE);
    if (!dict || !dict->ctx || !ag_enter_dict("save_safetensors", dict))
        return ag_status_of_dict(dict);
    ag_file out = {dict->ctx, "save_safetensors", path ? path : "", NULL};
    size_t height = out.ctx->height;
    if (!path)
        ag_error(out.ctx, AG_ERROR_ARGUMENT, out.op, AG_EMPTY, "the path is NULL");
    else if (AG_IS_BIG_ENDIAN)
        ag_refuse_file(&out, "only a little-endian machine writes this format");
    else
        save(&out, dict);
    ag_unwind(out.ctx, height, AG_EMPTY);
    return out.ctx->status;
}
