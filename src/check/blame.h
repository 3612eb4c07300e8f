/* Finding the op at fault in a trace. Start reading at ag_examine, in check.c. */
#ifndef AG_CHECK_BLAME_H
#define AG_CHECK_BLAME_H

#include "check/survey.h"
#include "check/trace.h"

/* The whole check of a probe, into a report that has been reset. */
void ag_examine(const ag_probe *p, ag_report *report);

/* Names step `t` as the report's op. `entry` is in terms of the step; it may be NULL. */
void ag_blame_step(ag_report *report, const ag_noted_step *t, const ag_entry *entry);

/* As ag_blame_step, for one flat element of a result, or else of an operand. */
void ag_blame_element(ag_report *report, const ag_noted_step *t, bool of_result, int k,
                      int64_t flat);

/* Examines the function that step `t` carries. Returns false if there is none to see into.
 * `same` tells whether that function, and not a rule, gives the step its derivatives. */
bool ag_look_inside(const ag_noted_step *t, ag_report *inner, bool *same);

/* What checking each step by itself found. */
typedef struct {
    ag_row row;
    ag_report fault; /* if the row has failed: the report of the first step at fault */
    const ag_noted_step
        *suspect; /* a rule: wrong by itself, but perhaps right with its neighbours */
    const ag_noted_step *first_rough, *first_singular, *first_singular_curvature;
} ag_audit;

typedef enum { AG_AUDIT_RULES, AG_AUDIT_OPS, AG_AUDIT_PLANS } ag_audit_kind;

/* Checks the steps that pass a derivative to a result: the user's rules, all ops, or their plans.
 */
void ag_audit_trace(ag_call_trace *trace, ag_audit_kind kind, ag_audit *audit);

/* The report of one step, as a function by itself, with that step or one inside it as its op. */
void ag_audit_step(const ag_noted_step *t, ag_audit_kind kind, ag_report *local);

/* Follows the NaN or inf that `finding` shows in `pass` back to where it first appeared. */
void ag_blame_non_finite(ag_call_trace *trace, ag_pass pass, const ag_finding *finding,
                         ag_report *report);

/* Where two traces part. */
typedef struct {
    enum { AG_ALIKE, AG_OTHER_OP, AG_OTHER_CONSTANT, AG_OTHER_RESULT } how;
    const ag_noted_step *step; /* of the first trace; NULL past its end */
    int operand;               /* the constant */
} ag_parting;

/* Results are compared only if both traces are of the same point. */
ag_parting ag_find_parting(const ag_call_trace *a, const ag_call_trace *b, bool same_point);

/* Where the function parts from its trace a short step away, which only its C code can cause. */
ag_parting ag_find_parting_nearby(const ag_call_trace *trace);

/* The first stop_gradient on whose value the results depend, or NULL. */
const ag_noted_step *ag_first_effective_stop(ag_call_trace *trace);

/* The first piecewise constant op, such as floor or a comparison, that jumps at the point. */
const ag_noted_step *ag_first_jump(ag_call_trace *trace);

/* Names the first step whose kink or stopped gradient reaches the results, and returns that cause;
 * AG_NO_CAUSE if there is none. */
ag_cause ag_blame_roughness(ag_call_trace *trace, ag_report *report);

#endif
