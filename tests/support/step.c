/* Reading a step, and running it through the tables of step_tables.h. */
#include "step_tables.h"

#include <math.h>
#include <string.h>

bool read_real(json_object *json, double *real) {
    *real = json_object_get_double(json);
    if (!json_object_is_type(json, json_type_string))
        return json && !json_object_is_type(json, json_type_array) &&
               !json_object_is_type(json, json_type_object);
    const char *text = json_object_get_string(json);
    *real = strcmp(text, "inf") == 0 ? INFINITY : strcmp(text, "-inf") == 0 ? -INFINITY : NAN;
    return isinf(*real) || strcmp(text, "nan") == 0;
}

static bool read_integer(json_object *json, int64_t *integer) {
    *integer = json_object_get_int64(json);
    return json_object_is_type(json, json_type_int) || json_object_is_type(json, json_type_boolean);
}

bool read_int_list(json_object *json, int_list *list) {
    if (!json_object_is_type(json, json_type_array) || json_object_array_length(json) > MAX_LIST)
        return false;
    list->count = (int)json_object_array_length(json);
    for (int k = 0; k < list->count; k++)
        if (!read_integer(json_object_array_get_idx(json, k), &list->at[k])) return false;
    return true;
}

bool read_dtype(json_object *json, ag_dtype *dtype) {
    for (*dtype = AG_BOOL; json && *dtype <= AG_C128; ++*dtype)
        if (strcmp(json_object_get_string(json), dtype_name(*dtype)) == 0) return true;
    return false;
}

static bool read_attribute(program_step *step, const char *key, json_object *json) {
#define READ(name)                                                                                 \
    if (strcmp(key, #name) == 0)                                                                   \
        return _Generic(&step->name, int64_t *: read_integer, double *: read_real,                 \
                        int_list *: read_int_list)(json, &step->name);
    INTEGER_ATTRIBUTES(READ)
    REAL_ATTRIBUTES(READ)
    LIST_ATTRIBUTES(READ)
#undef READ
    if (strcmp(key, "ignore") == 0) return step->has_ignore = read_integer(json, &step->ignore);
    if (strcmp(key, "spec") == 0)
        return json_object_is_type(json, json_type_string) &&
               snprintf(step->spec, sizeof step->spec, "%s", json_object_get_string(json)) <
                   (int)sizeof step->spec;
    return strcmp(key, "dtype") == 0 && read_dtype(json, &step->dtype);
}

static bool read_operands(program_step *step, json_object *args) {
    if (!json_object_is_type(args, json_type_array)) return false;
    int count = (int)json_object_array_length(args), wanted = step->entry->operands;
    if (count < 1 || count > MAX_OPERANDS || (wanted != ANY_COUNT && count != wanted)) return false;
    step->operand_count = count;
    for (int k = 0; k < count; k++) {
        json_object *arg = json_object_array_get_idx(args, k);
        bool is_register = json_object_is_type(arg, json_type_int);
        step->operands[k] = is_register ? json_object_get_int(arg) : NUMBER_OPERAND;
        if (is_register ? step->operands[k] < 0
                        : !read_real(json_object_object_get(arg, "number"), &step->numbers[k]))
            return false;
    }
    return true;
}

static const op_entry *entry_named(const char *op) {
    const op_entry *const tables[] = {basic_steps, function_steps, matrix_steps, flow_steps};
    for (size_t k = 0; k < sizeof tables / sizeof *tables; k++)
        for (const op_entry *entry = tables[k]; entry->name; entry++)
            if (strcmp(op, entry->name) == 0) return entry;
    return NULL;
}

phrase step_read(program_step *step, json_object *json) {
    *step = (program_step){.axes.count = -1};
    const char *op = json_object_get_string(json_object_object_get(json, "op"));
    if (!op) return say("a step has no op");
    step->entry = entry_named(op);
    if (!step->entry) return say("unknown op \"%s\"", op);
    step->op = step->entry->name;
    if (!read_operands(step, json_object_object_get(json, "args")))
        return say("%s has bad operands", op);
    json_object_object_foreach(json, key, value) {
        if (strcmp(key, "op") == 0 || strcmp(key, "args") == 0) continue;
        if (!read_attribute(step, key, value)) return say("%s has a bad attribute \"%s\"", op, key);
        size_t used = strlen(step->attribute_text);
        snprintf(step->attribute_text + used, sizeof step->attribute_text - used, " %s=%s", key,
                 json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN));
    }
    return (phrase){""};
}

phrase step_parse(program_step *step, const char *json) {
    json_object *parsed = json_tokener_parse(json);
    phrase problem = parsed ? step_read(step, parsed) : say("not JSON: %s", json);
    json_object_put(parsed);
    return problem;
}

int step_results(const program_step *step) { return step->entry->results; }

void step_run(const program_step *step, ag_ctx *ctx, ag_tensor *const *registers,
              ag_tensor **results) {
    ag_tensor *x[MAX_OPERANDS];
    for (int k = 0; k < step->operand_count; k++)
        x[k] = step->operands[k] == NUMBER_OPERAND ? ag_number(ctx, step->numbers[k])
                                                   : registers[step->operands[k]];
    step->entry->run(step, x, results);
}
