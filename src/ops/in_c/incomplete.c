/* The incomplete gamma and beta functions as C text. They are long, so the file gets the library's
 * own source for them, which the build has put into a string (cmake/embed.cmake). */
#include "kernels/special/incomplete.h"

#include "backend/c/call.h"
#include "incomplete_orders.inc.h"
#include "ops/in_c/in_c.h"

/* The source has short names of its own, and the exported function may have one of them. */
static void write_source(ag_c_unit *u) {
    if (!ag_c_is_first_use(u, "incomplete")) return;
    ag_c_text *out = u->out;
    u->out = &u->helpers;
    ag_c_write(u, "#ifndef AG_INCOMPLETE_SOURCE\n#define AG_INCOMPLETE_SOURCE\n#define @ @_");
    if (u->other_name) ag_c_write(u, "#define %s %s_", u->other_name, u->other_name);
    ag_c_write(u, "#define MOST_TERMS %d\nenum { AG_GAMMAINCC_ = %d, AG_BETAINC_ = %d };",
               AG_INCOMPLETE_TERMS, AG_GAMMAINCC_, AG_BETAINC_);
    ag_c_append(u, u->out, (const char *)incomplete_orders, sizeof incomplete_orders);
    if (u->other_name) ag_c_write(u, "#undef %s", u->other_name);
    ag_c_write(u, "#undef @\n#endif\n");
    u->out = out;
}

void ag_incomplete_in_c(ag_c_call *call) {
    ag_incomplete_partial_ f;
    memcpy(&f, call->attr.at, sizeof f);
    write_source(call->unit);
    ag_c_code(call, "static const int order[] = {%d, %d, %d};", f.order[0], f.order[1], f.order[2]);
    ag_c_over_elements(call);
    ag_c_code(call, "$y0 = ($T)incomplete_partial(%d, order, $x0, $x%d, $x%d);", f.function,
              call->inputs - 2, call->inputs - 1);
}
