/* Takes a failure of scalar code to the call that runs it, or keeps it if there is none. */
#include "scalar/body.h"

#include <ambigrad/scalar.h>

AG_THREAD_LOCAL_ const ag_running_body *ag_this_body;

static AG_THREAD_LOCAL_ struct {
    bool waiting;
    char message[AG_MESSAGE_BYTES / 2];
} by_hand;

void ag_body_error(ag_code code, const char *message) {
    const ag_running_body *body = ag_this_body;
    if (body && body->name) {
        ag_error(body->ctx, code, body->op, AG_EMPTY, "\"%.64s\": %s", body->name, message);
    } else if (body) {
        ag_error(body->ctx, code, body->op, AG_EMPTY, "%s", message);
    } else if (!by_hand.waiting && message != by_hand.message) {
        snprintf(by_hand.message, sizeof by_hand.message, "%s", message);
    }
    by_hand.waiting |= !body;
}

void ag_fail_body(const char *message) {
    ag_body_error(AG_ERROR_EXTERNAL, message ? message : "the body failed");
}

const char *ag_take_body_failure(void) {
    bool waiting = by_hand.waiting;
    by_hand.waiting = false;
    return waiting ? by_hand.message : NULL;
}
