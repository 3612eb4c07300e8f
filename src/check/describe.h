/* Puts what the checker has found into the words of its report. */
#ifndef AG_CHECK_DESCRIBE_H
#define AG_CHECK_DESCRIBE_H

#include "check/probe.h"

/* snprintf for text that holds a user's: it stays on one line, and is cut between characters. */
__attribute__((format(printf, 3, 4))) void ag_put_text(char *text, size_t capacity,
                                                       const char *format, ...);

/* An empty report, with the verdict AG_SKIPPED, which singles nothing out. */
void ag_report_reset(ag_report *report);

/* Merges a finding into its row. Returns true if it is the gravest so far, and so has set the
 * report's verdict; the caller then sets the entry. */
bool ag_report_add(ag_report *report, ag_pass pass, const ag_finding *finding);

/* Ends a report, which the context's error makes void. Returns the context's status. */
ag_code ag_report_end(ag_report *report, const ag_ctx *ctx);

/* An entry that singles nothing out. */
#define AG_NO_ENTRY ((ag_entry){{-1, -1, ""}, {-1, -1, ""}, NAN, NAN, NAN})

/* The numbers of a finding, without its elements. */
ag_entry ag_entry_of(const ag_finding *finding);

/* Flat element `flat` of `x`, which is tensor `k` of its `role`. `prefix` goes before it. */
ag_element ag_checked_element(const char *prefix, const char *role, int k, const ag_tensor *x,
                              int64_t flat);

/* A finding about `p`. `of_op` calls the inputs operands. */
ag_entry ag_describe(const ag_probe *p, const ag_finding *finding, bool of_op);

/* Sets the operands of `op`, with their values at element `at` of `result` if that is not NULL. */
void ag_report_operands(ag_culprit *op, ag_list operands, const ag_tensor *result, int64_t at);

#endif
