#include "case_file.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static int length(json_object *list) {
    return json_object_is_type(list, json_type_array) ? (int)json_object_array_length(list) : -1;
}

static json_object *item(json_object *list, int k) {
    return k < length(list) ? json_object_array_get_idx(list, k) : NULL;
}

static bool store(void *data, ag_dtype dtype, int i, json_object *json) {
    double x;
    if (!read_real(json, &x)) return false;
    switch (dtype) {
    case AG_BOOL: ((bool *)data)[i] = x != 0; break;
    case AG_I64: ((int64_t *)data)[i] = json_object_get_int64(json); break;
    case AG_F32:
    case AG_C64: ((float *)data)[i] = (float)x; break;
    default: ((double *)data)[i] = x;
    }
    return true;
}

static ag_tensor *read_data(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, json_object *list) {
    double count = is_complex(dtype) ? 2 : 1;
    for (int k = 0; k < shape.count; k++) count *= (double)shape.at[k];
    if (count < 0 || count != length(list)) return ag_fail(ctx, "data does not fit its shape");
    void *data = calloc((size_t)count + 1, sizeof(double));
    bool good = data;
    for (int i = 0; good && i < count; i++) good = store(data, dtype, i, item(list, i));
    ag_tensor *x = good ? ag_from(ctx, dtype, shape, data) : ag_fail(ctx, "data holds no number");
    free(data);
    return x;
}

static ag_tensor *read_tensor(ag_ctx *ctx, json_object *json) {
    ag_dtype dtype;
    int_list shape;
    if (!read_dtype(json_object_object_get(json, "dtype"), &dtype) ||
        !read_int_list(json_object_object_get(json, "shape"), &shape))
        return ag_fail(ctx, "a tensor lacks a type or a shape");
    return read_data(ctx, dtype, (ag_ints){shape.at, shape.count},
                     json_object_object_get(json, "data"));
}

static ag_tensor *read_like(ag_tensor *x, json_object *list) {
    return x ? read_data(ag_context_of(x), ag_dtype_of(x), ag_shape_of(x), list) : NULL;
}

static void read_per_input(const program *p, json_object *lists, ag_tensor **out) {
    for (int k = 0; k < p->wrt_count; k++) out[k] = read_like(p->inputs[p->wrt[k]], item(lists, k));
}

static phrase read_steps(program *p, json_object *steps) {
    p->steps = length(steps) < 0 ? NULL : calloc(length(steps) + 1, sizeof *p->steps);
    if (!p->steps) return say("no program");
    for (int registers = p->input_count; p->step_count < length(steps); p->step_count++) {
        program_step *step = &p->steps[p->step_count];
        phrase problem = step_read(step, item(steps, p->step_count));
        if (problem.text[0]) return problem;
        for (int k = 0; k < step->operand_count; k++)
            if (step->operands[k] >= registers) return say("%s reads an unset register", step->op);
        registers += step_results(step);
        if (registers > MAX_REGISTERS) return say("more than %d registers", MAX_REGISTERS);
    }
    return (phrase){""};
}

static phrase read_program(program *p, json_object *json) {
    json_object *inputs = json_object_object_get(json, "inputs");
    json_object *wrt = json_object_object_get(json, "wrt");
    if (length(inputs) < 1 || length(inputs) > MAX_INPUTS || length(wrt) > length(inputs))
        return say("a case needs 1 to %d inputs", MAX_INPUTS);
    for (; p->input_count < length(inputs); p->input_count++)
        p->inputs[p->input_count] = read_tensor(p->ctx, item(inputs, p->input_count));
    for (; p->wrt_count < length(wrt); p->wrt_count++) {
        int64_t input = p->wrt[p->wrt_count] = json_object_get_int64(item(wrt, p->wrt_count));
        if (input < 0 || input >= p->input_count) return say("wrt names no input");
    }
    return read_steps(p, json_object_object_get(json, "program"));
}

static void read_figures(reference_case *c, json_object *json) {
    const program *p = &c->program;
    c->rtol = json_object_get_double(json_object_object_get(json, "rtol"));
    c->atol = json_object_get_double(json_object_object_get(json, "atol"));
    ag_tensor *value = read_tensor(p->ctx, json_object_object_get(json, "value"));
    c->expected[VALUE][0] = value;
    if (p->wrt_count == 0) return;

    /* A case without one of the two directions has no figure that needs it. */
    json_object *list;
    for (int k = 0; k < p->wrt_count; k++) c->tangents[k] = ag_zeros_like(p->inputs[p->wrt[k]]);
    if (json_object_object_get_ex(json, "tangents", &list)) read_per_input(p, list, c->tangents);
    c->cotangent = json_object_object_get_ex(json, "cotangent", &list) ? read_like(value, list)
                                                                       : ag_zeros_like(value);
    if (json_object_object_get_ex(json, "jvp", &list)) c->expected[JVP][0] = read_like(value, list);
    if (json_object_object_get_ex(json, "vjp", &list)) read_per_input(p, list, c->expected[VJP]);
    if (json_object_object_get_ex(json, "hvp", &list)) read_per_input(p, list, c->expected[HVP]);
    if (json_object_object_get_ex(json, "third", &list))
        c->expected[THIRD][0] = read_like(value, list);
}

static phrase read_case(reference_case *c, json_object *json) {
    const char *name = json_object_get_string(json_object_object_get(json, "name"));
    if (!name) return say("not a JSON object with a name");
    c->name = say("%s %s", c->name.text, name);
    phrase problem = read_program(&c->program, json);
    if (problem.text[0]) return problem;
    c->error = json_object_get_boolean(json_object_object_get(json, "error"));
    if (!c->error) read_figures(c, json);
    return say("%s", ag_message(c->program.ctx));
}

static int visit_file(const char *path, const char *name, const ag_options *options,
                      void (*visit)(reference_case *c, void *user), void *user) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    FILE *file = fopen(path, "r");
    if (!file) {
        visit(&(reference_case){.name = say("%s", name), .problem = {"cannot be opened"}}, user);
        return 1;
    }
    char *line = NULL;
    size_t capacity = 0;
    int count = 0;
    for (int number = 1; getline(&line, &capacity, file) > 0; number++) {
        const char *text = line + (strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0);
        if (!text[strspn(text, " \t\r\n")]) continue;
        reference_case c = {.name = say("%s:%d", name, number), .program.ctx = ag_ctx_new(options)};
        json_object *json = json_tokener_parse(text);
        c.problem = read_case(&c, json);
        json_object_put(json);
        visit(&c, user);
        program_free(&c.program);
        ag_ctx_free(c.program.ctx);
        count++;
    }
    free(line);
    fclose(file);
    return count;
}

int for_each_case(const char *folder, const ag_options *options,
                  void (*visit)(reference_case *c, void *user), void *user) {
    if (!folder) folder = PROJECT_FOLDER "/tests/cases";
    char pattern[4096];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*.jsonl", folder);
    glob(pattern, 0, NULL, &files);
    snprintf(pattern, sizeof pattern, "%s/further/*.jsonl", folder);
    glob(pattern, GLOB_APPEND, NULL, &files);
    int count = 0;
    for (size_t k = 0; k < files.gl_pathc; k++) {
        const char *path = files.gl_pathv[k];
        count += visit_file(path, path + strlen(folder) + 1, options, visit, user);
    }
    globfree(&files);
    return count;
}
