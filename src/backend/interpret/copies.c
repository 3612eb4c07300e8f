/* A short loop that only copies, as for a cat or a transpose, goes straight from memory to memory.
 * Tiles and registers would cost more than the moves. */
#include "backend/interpret/layout.h"
#include "kernels/move.h"
#include "kernels/parallel.h"

bool ag_is_short_copy(const ag_loop *loop, const ag_tile_program *program) {
    bool is = loop->work < AG_PARALLEL_WORK && program->length % 2 == 0;
    for (const ag_tile_instruction *in = program->code; is && in < program->code + program->length;
         in += 2)
        is = in[0].action == AG_READ && in[1].action == AG_WRITE &&
             in[0].value[0] == in[1].value[0] && !in[1].per_row && !in[1].access.in_place &&
             !in[1].access.shared;
    return is;
}

/* A mover takes the last axis and the axis `down`, or no other if that is -1. */
typedef struct {
    const ag_loop *loop;
    const ag_stream *from, *to;
    int down;
} copy;

/* An axis along which a stream is contiguous, or else the longest. */
static int axis_down(const copy *c) {
    int down = -1;
    for (int d = 0; d < c->loop->rank - 1; d++) {
        if (c->from->stride[d] == 1 || c->to->stride[d] == 1) return d;
        if (down < 0 || c->loop->shape[d] > c->loop->shape[down]) down = d;
    }
    return down;
}

static void copy_planes(const copy *c, int axis, char *from, char *to) {
    const int64_t *shape = c->loop->shape, *source = c->from->stride, *target = c->to->stride;
    int last = c->loop->rank - 1, down = c->down;
    if (axis == down) axis++;
    if (axis >= last) {
        ag_movers()->of[c->to->dtype](down < 0 ? 1 : shape[down], shape[last],
                                      &(ag_plane){from, down < 0 ? 0 : source[down], source[last]},
                                      &(ag_plane){to, down < 0 ? 0 : target[down], target[last]});
        return;
    }
    for (int64_t k = 0; k < shape[axis]; k++)
        copy_planes(c, axis + 1, from + k * source[axis] * c->to->size,
                    to + k * target[axis] * c->to->size);
}

void ag_run_short_copy(const ag_loop *loop, char *const *bases) {
    for (const ag_stream *s = loop->stream; s < loop->stream + loop->streams; s += 2) {
        copy c = {loop, s, s + 1, -1};
        c.down = axis_down(&c);
        copy_planes(&c, 0, ag_resolve(bases, c.from->at), ag_resolve(bases, c.to->at));
    }
}
