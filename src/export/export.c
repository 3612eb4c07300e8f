/* ag_export_c: records a function, has its two files written in memory, and only then saves them.
 */
#include "core/evaluate.h"
#include "core/plain_locale.h"
#include "export/interface.h"
#include "interop/files.h"
#include "plan/compile.h"
#include "plan/rewrite/rewrite.h"

static bool refuse(ag_ctx *ctx, ag_code code, const char *reason) {
    return ag_error(ctx, code, AG_EXPORT, AG_EMPTY, "%s", reason);
}

static bool check_inputs(ag_ctx *ctx, ag_list like) {
    if (like.count < 0 || (like.count && !like.at))
        return refuse(ctx, AG_ERROR_ARGUMENT, "the input list is malformed");
    for (int k = 0; k < like.count; k++) {
        if (!like.at[k] || like.at[k]->ctx != ctx)
            return ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY, "input %d is %s", k,
                            like.at[k] ? "of another context than the function" : "NULL");
        if (!ag_check_alive(ctx, AG_EXPORT, "an input", like.at[k]) ||
            !ag_check_exported_size(ctx, like.at[k]->type))
            return false;
    }
    return ag_runs_eagerly(ctx) ||
           refuse(ctx, AG_ERROR_STATE,
                  "it is called while a plan is recorded, which would not repeat it");
}

/* The graph for row-major inputs. */
static ag_graph *record(ag_ctx *ctx, ag_fn *f, ag_list like) {
    ag_tensor **in = ag_extended_list(ctx, like, 0);
    for (int k = 0; in && k < like.count && !ctx->status; k++) {
        ag_tensor *x = ag_plain_value(AG_EXPORT, like.at[k]);
        in[k] = !x || x->row_major ? x : ag_dense_copy(x);
    }
    ag_graph *graph =
        ctx->status ? NULL : ag_record_guarded(ctx, f, (ag_list){in, like.count}, NULL);
    if (graph && graph->live)
        return ag_error(
            ctx, AG_ERROR_STATE, AG_EXPORT, AG_LIST(graph->live->view),
            "the file would freeze wrapped memory that may change; make it an input, or "
            "wrap it as constant");
    return graph && ag_simplify(graph) ? graph : NULL;
}

/* The pattern of a sparse derivative that gives its entries as a vector, or else zeros. */
static ag_pattern pattern_of(const ag_fn *f, ag_type result) {
    bool is_sparse = strncmp(ag_uncompiled(f)->kind->name, "sparse_", strlen("sparse_")) == 0;
    return is_sparse && result.rank == 1 ? ag_pattern_of(f) : (ag_pattern){0};
}

static bool describe_arrays(ag_ctx *ctx, ag_interface *x, const ag_graph *graph, ag_list like) {
    ag_c_unit *u = x->unit;
    x->array = ag_allocate_zeroed(u->memory, x->arrays, sizeof *x->array);
    x->parameter = ag_allocate(u->memory, x->arrays, sizeof *x->parameter);
    for (int k = 0; k < x->arrays && !ctx->status; k++) {
        bool is_input = k < x->inputs;
        int place = is_input ? k : k - x->inputs;
        ag_names names = is_input ? x->options.inputs : x->options.results;
        ag_exported_array *array = &x->array[k];
        array->name =
            names.count ? names.at[place] : ag_c_string(u, is_input ? "x%d" : "y%d", place);
        array->type = is_input ? like.at[k]->type : graph->result[place]->type;
        if (is_input)
            array->label = ag_name_of(like.at[k]);
        else
            array->pattern = pattern_of(x->f, array->type);
        x->parameter[k] =
            (ag_export_parameter){ag_c_string(u, is_input ? "in_%s" : "out_%s", array->name),
                                  array->type.dtype, is_input};
        if (x->options.casadi && ag_is_complex(array->type.dtype))
            ag_error(ctx, AG_ERROR_TYPE, AG_EXPORT, AG_EMPTY,
                     "CasADi has no complex numbers, and \"%s\" is %s", array->name,
                     ag_type_text(array->type).text);
        ag_check_exported_size(ctx, array->type);
    }
    return !ctx->status && ag_check_names_differ(ctx, x);
}

static void save(ag_ctx *ctx, const ag_interface *x, const ag_c_text *header,
                 const ag_c_text *source) {
    ag_c_unit *u = x->unit;
    const char *folder = x->options.folder && *x->options.folder ? x->options.folder : ".";
    const char *path[] = {ag_c_string(u, "%s/%s.h", folder, u->name),
                          ag_c_string(u, "%s/%s.c", folder, u->name)};
    const ag_file_part contents[] = {{header->chars.at, (size_t)header->chars.count},
                                     {source->chars.at, (size_t)source->chars.count}};
    if (!ctx->status) ag_save_both_files(ctx, AG_EXPORT, path, contents);
}

static void write_files(ag_ctx *ctx, ag_interface *x, ag_graph *graph, ag_list like) {
    AG_IN_PLAIN_LOCALE;
    ag_c_unit *u = x->unit;
    u->capitals = ag_in_capitals(u, u->name);
    if (!describe_arrays(ctx, x, graph, like)) return;
    x->graph = ag_export_graph(u, graph, "all_steps", "The whole function.", x->parameter);
    for (int dtype = 0; dtype <= AG_F64; dtype++)
        if (u->work[dtype].end > INT32_MAX)
            refuse(ctx, AG_ERROR_LIMIT, "a work array would have 2^31 numbers or more");
    if (ctx->status) return;
    ag_c_text header = {0}, source = {0};
    ag_write_header(x, &header);
    ag_write_source(x, &source);
    save(ctx, x, &header, &source);
}

ag_code ag_export_c(ag_fn *f, ag_list like, const char *name, ag_export_options options) {
    ag_ctx *ctx = f ? f->ctx : ag_context_of_first(like);
    if (!ctx) return AG_ERROR_ARGUMENT;
    AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
    if (!f) refuse(ctx, AG_ERROR_ARGUMENT, "the function is NULL");
    if (!f || ctx->status || !ag_check_alive(ctx, AG_EXPORT, "the function", f) ||
        !check_inputs(ctx, like) || !ag_check_names(ctx, name, &options, like.count, f->results))
        return ctx->status;
    size_t height = ctx->height;
    bool was_portable = ag_this_thread.portable;
    ag_this_thread.portable = true;
    ag_graph *graph = record(ctx, f, like);
    ag_c_unit *u = graph ? ag_scratch(ctx, sizeof *u) : NULL;
    if (u) {
        ag_arena_user memory = {ctx, &graph->arena};
        *u = (ag_c_unit){ag_arena_allocator(&memory), .name = name, .other_name = options.casadi,
                         .finite_only = options.finite_only};
        write_files(ctx,
                    &(ag_interface){u, f, options, like.count, .arrays = like.count + f->results},
                    graph, like);
    }
    ag_this_thread.portable = was_portable;
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status;
}
