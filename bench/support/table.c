#include "table.h"

#include "fingerprint.h"
#include "support/compare.h"
#include "timing.h"

#include <string.h>

/* The first call makes the results, and later ones write them in place. */
static bool call(void *user) {
    row *r = user;
    return !ag_call(r->function, inputs_of(r), (ag_slots){r->out, ag_result_count(r->function)});
}

static bool time_row(const char *name, ag_fn *(*make)(row *r), const int64_t *size, bool plan) {
    row r = {.ctx = ag_ctx_new(NULL), .size = size};
    double start = seconds_now();
    r.function = make(&r);
    if (!r.eager) r.function = ag_compile(r.function);
    double set_up = seconds_now() - start;
    timing time = measure(call, &r, 0.2);
    size_t peak = ag_memory(r.ctx).peak_bytes;
    fingerprint results = fingerprint_of((ag_list){r.out, ag_result_count(r.function)});
    if (plan && !r.eager) ag_print_plan(stderr, r.function, inputs_of(&r), AG_PLAN_TEXT);
    bool good = !ag_status(r.ctx);
    printf("{\"row\": \"%s\", \"peer\": \"ambigrad\"", name);
    if (good) {
        printf(", \"seconds\": %.6g, \"set_up\": %.6g, \"first_call\": %.6g, "
               "\"peak_bytes\": %zu, \"dtype\": \"%s\", ",
               time.seconds, set_up, time.first_call, peak, dtype_name(ag_dtype_of(r.out[0])));
        print_fingerprint(results);
    } else {
        print_error_field(ag_message(r.ctx));
    }
    if (good && r.sparse)
        printf(", \"entries\": %lld, \"products\": %lld",
               (long long)ag_pattern_of(r.function).count,
               (long long)ag_pattern_of(r.function).products);
    printf("}\n");
    fflush(stdout);
    ag_ctx_free(r.ctx);
    return good;
}

int time_table(const table_entry *table, size_t entries, int argc, char **argv) {
    bool plan = argc > 1 && strcmp(argv[argc - 1], "--plan") == 0;
    const char *wanted = argc - plan > 1 ? argv[1] : "";
    if (argc - plan > 2 || wanted[0] == '-')
        return fprintf(stderr, "usage: %s [REGEX] [--plan]\n", argv[0]), 2;
    regex_t pattern;
    compile_pattern(&pattern, wanted);
    int rows = 0, failures = 0;
    for (size_t k = 0; k < entries; k++)
        for (int large = 0; large < 2; large++) {
            phrase name = say("%s/%s", table[k].name, large ? "large" : "small");
            if (!matches(&pattern, name.text)) continue;
            rows++;
            failures += !time_row(name.text, table[k].make, table[k].sizes[large], plan);
        }
    regfree(&pattern);
    if (!rows) fprintf(stderr, "no row matches \"%s\"\n", wanted);
    return failures || !rows;
}
