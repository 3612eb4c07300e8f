/* The one way to change a tensor's elements. */
#ifndef AG_CORE_WRITE_H
#define AG_CORE_WRITE_H

#include "core/level.h"

/* The plain tensor to write for `target`, or NULL with the reason why it may not be written. */
ag_tensor *ag_writable(const char *op, ag_tensor *target);

/* Whether ag_writable would accept a tensor that is ag_current. */
bool ag_is_writable(const ag_tensor *target);

/* To be called for each write, so that tapes and plans that rely on the old contents notice. */
static inline void ag_note_write(ag_tensor *plain) { ag_header_of(plain->memory)->version++; }

/* The bytes from a plain tensor's lowest element to past its highest. */
typedef struct {
    uintptr_t begin, end;
} ag_span;
ag_span ag_array_span(const ag_array *x);

static inline ag_span ag_span_of(const ag_tensor *plain) {
    if (!plain->row_major) return ag_array_span(&plain->array);
    uintptr_t begin = (uintptr_t)plain->data;
    return (ag_span){begin, begin + (uintptr_t)(plain->count * ag_dtype_size(plain->dtype))};
}

static inline bool ag_spans_overlap(ag_span a, ag_span b) {
    return a.begin < b.end && b.begin < a.end;
}

/* `source`, or a copy if an elementwise loop into `target` could overwrite it before reading it. */
ag_tensor *ag_apart_from(const ag_tensor *target, ag_tensor *source);

#endif
