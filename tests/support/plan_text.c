#include "plan_text.h"

char *plan_text(ag_fn *compiled, ag_list in, ag_plan_format format) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    ag_print_plan(stream, compiled, in, format);
    fclose(stream);
    return text;
}
