/* The scalar tape's memory, and which tapes a thread has open. Recording and sweeping are inlined
 * into the user's code, from scalar/reverse.inc. */
#include "core/error.h"

#include <ambigrad/scalar/tape.h>

#include <string.h>

#define FIRST_CAPACITY 256
#define MOST_ENTRIES ((size_t)UINT32_MAX)

typedef struct {
    ag_scalar_tape tape;
    ag_ctx *ctx;
    ag_scalar_tape *enclosing; /* while it is open */
    int type;                  /* -1 before the first recording */
    size_t number_bytes;
    size_t dirty_bytes; /* the adjoints are zero from here on */
    bool failed;        /* outlasts ag_clear_error, since the recording has a gap */
} owned_tape;

/* Holds no slot and has no room, so recording needs no test for a missing tape. Never written. */
static const ag_scalar_tape no_tape = {.base = 1};
#define NO_TAPE ((ag_scalar_tape *)&no_tape)

_Static_assert(AG_TAPED_TYPES == 8, "each type starts without a tape");
AG_THREAD_LOCAL_ ag_scalar_tape *ag_open_tapes_[AG_TAPED_TYPES] = {
    NO_TAPE, NO_TAPE, NO_TAPE, NO_TAPE, NO_TAPE, NO_TAPE, NO_TAPE, NO_TAPE};
static AG_THREAD_LOCAL_ uint32_t recordings;

/* The upper half of a bare slot counts the thread's recordings, from a start that is its own. */
#define STAMP_MASK ((uint32_t)(AG_BARE_SLOT_(UINT64_MAX) >> 32))
static uint32_t first_stamp(void) {
    return (uint32_t)((uintptr_t)&recordings * 0x9E3779B97F4A7C15U >> 32);
}

static bool fail(owned_tape *self, ag_code code, const char *reason) {
    self->failed = true;
    return ag_error(self->ctx, code, "scalar_tape", AG_EMPTY, "%s", reason);
}

void ag_scalar_tape_end(ag_scalar_tape *tape) {
    owned_tape *self = (owned_tape *)tape;
    if (!self || !self->enclosing) return;
    ag_scalar_tape **link = &ag_open_tapes_[self->type];
    while (*link != tape && *link != NO_TAPE) link = &((owned_tape *)*link)->enclosing;
    if (*link == tape) *link = self->enclosing;
    self->enclosing = NULL;
}

static void finalize(ag_ctx *ctx, void *block) {
    ag_scalar_tape *tape = block;
    ag_scalar_tape_end(tape);
    ag_release(ctx, tape->entries);
    ag_release(ctx, tape->adjoints);
    *tape = no_tape;
}

ag_scalar_tape *ag_scalar_tape_new(ag_ctx *ctx) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    owned_tape *self = ag_usable(ctx) ? ag_block_zeroed(ctx, sizeof *self, finalize) : NULL;
    if (!self) return NULL;
    self->ctx = ctx;
    self->type = -1;
    return ag_own(ctx, self);
}

static size_t entry_bytes(const owned_tape *self) {
    return 2 * self->number_bytes + 2 * sizeof(uint32_t);
}

static void measure_capacity(owned_tape *self) {
    size_t capacity = ag_block_capacity(self->tape.entries) / entry_bytes(self);
    self->tape.capacity = capacity < MOST_ENTRIES ? capacity : MOST_ENTRIES;
}

void ag_scalar_tape_begin_(ag_scalar_tape *tape, int type, size_t number_bytes) {
    owned_tape *self = (owned_tape *)tape;
    if (!self || !ag_check_alive(self->ctx, "scalar_tape", "the tape", self)) return;
    ag_scalar_tape_end(tape);
    if (self->number_bytes != number_bytes) {
        self->number_bytes = number_bytes;
        measure_capacity(self);
    }
    self->type = type;
    self->failed = false;
    self->enclosing = ag_open_tapes_[type];
    ag_open_tapes_[type] = tape;
    uint32_t stamp = (first_stamp() + recordings++) & STAMP_MASK;
    if (!stamp) stamp = (first_stamp() + recordings++) & STAMP_MASK;
    tape->base = (uint64_t)stamp << 32;
    tape->size = tape->leading = tape->watched = tape->swept = 0;
}

static bool grow_entries(owned_tape *self, size_t bytes) {
    AG_HOLD_OR_RETURN(self->ctx, false);
    return ag_block_grow(self->ctx, &self->tape.entries, bytes);
}

bool ag_scalar_tape_grow_(ag_scalar_tape *tape, int type) {
    owned_tape *self = (owned_tape *)tape;
    if (!self || self->failed) return false;
    if (tape != ag_open_tapes_[type])
        return fail(self, AG_ERROR_STATE,
                    "a value is watched on a tape that is not the one recording its type");
    if (tape->size == MOST_ENTRIES)
        return fail(self, AG_ERROR_LIMIT, "a recording is past the limit of 2^32 - 1 entries");
    size_t capacity = tape->size ? 2 * tape->size : FIRST_CAPACITY;
    self->failed = !grow_entries(self, capacity * entry_bytes(self));
    measure_capacity(self);
    return !self->failed;
}

bool ag_scalar_tape_outlived_(ag_scalar_tape *tape, uint64_t slot) {
    slot = AG_BARE_SLOT_(slot);
    bool lost = slot == AG_LOST_SLOT_;
    bool ended = !lost && (((uint32_t)(slot >> 32) - first_stamp()) & STAMP_MASK) < recordings;
    const char *reason = lost ? "tracked scalars were combined on another thread, or in another "
                                "recording, where this one could not follow"
                              : "a tracked scalar comes from another thread";
    for (int type = 0; type < AG_TAPED_TYPES; type++)
        for (ag_scalar_tape *open = ag_open_tapes_[type]; open != NO_TAPE;
             open = ((owned_tape *)open)->enclosing)
            if (slot - open->base < open->size) {
                ended = false;
                reason = "a scalar of an enclosing tape is used in an inner recording of the same "
                         "type; nest with ag_taped_taped";
            }
    if (!ended && tape != NO_TAPE) fail((owned_tape *)tape, AG_ERROR_STATE, reason);
    return ended;
}

ag_code ag_scalar_tape_turn_(ag_scalar_tape *tape, int type) {
    owned_tape *self = (owned_tape *)tape;
    if (!self) return AG_ERROR_ARGUMENT;
    ag_ctx *ctx = self->ctx;
    if (!ag_check_alive(ctx, "scalar_tape", "the tape", self)) return AG_ERROR_STATE;
    ag_scalar_tape_end(tape);
    tape->swept = 0;
    if (self->type != type) fail(self, AG_ERROR_STATE, "the tape holds no recording of this type");
    if (self->failed) fail(self, AG_ERROR_STATE, "the recording failed");
    if (ctx->status || self->failed) return ctx->status ? ctx->status : AG_ERROR_STATE;
    if (!tape->adjoints || ag_block_capacity(tape->adjoints) < tape->size * self->number_bytes) {
        AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
        ag_release(ctx, tape->adjoints);
        tape->adjoints = ag_block_new(ctx, tape->size * self->number_bytes, NULL);
        if (!tape->adjoints) return ctx->status;
        self->dirty_bytes = ag_block_capacity(tape->adjoints);
    }
    memset(tape->adjoints, 0, self->dirty_bytes);
    self->dirty_bytes = tape->watched * self->number_bytes;
    return AG_OK;
}

void ag_scalar_tape_refuse_(ag_scalar_tape *tape) {
    if (tape)
        ag_error(((owned_tape *)tape)->ctx, AG_ERROR_STATE, "scalar_tape", AG_EMPTY, "%s",
                 tape->swept ? "only a value that this recording watched has a gradient"
                             : "a gradient is read before a sweep");
}
