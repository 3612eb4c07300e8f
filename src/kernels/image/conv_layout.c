/* Chooses the layout of conv_layout.h that wastes least, in copies and in idle lanes. */
#include "kernels/image/conv_layout.h"

#include "kernels/divisor.h"

#include <math.h>

/* A panel of this many vectors stays in L1. A band fills about one. */
#define PANEL_VECTORS 512

/* The vectors of a band for correlate_wide(). */
#define WIDE_VECTORS 512

/* A chunk has at most this many terms for each position, so that those of a tile stay in L1, and
 * this many bytes, which stay in L2. */
#define CHUNK_TERMS 448
#define CHUNK_BYTES (320 << 10)

static int64_t floor_div(int64_t a, int64_t b) { return b == 1 ? a : a / b - (a % b < 0); }

int64_t ag_conv_reach(const ag_conv_axis *a, int64_t tap) {
    int64_t pixel = tap * a->dilation - a->padding;
    if (a->direction == AG_CONV_FORWARD) return pixel;
    return a->direction == AG_CONV_GATHER ? -floor_div(pixel, a->unstaged.step) : 0;
}

int64_t ag_conv_landing(const ag_conv_axis *a, int64_t tap) {
    if (a->direction == AG_CONV_FORWARD) return 0;
    return tap * a->dilation - a->padding + ag_conv_reach(a, tap) * a->unstaged.step;
}

int64_t ag_conv_tap_offset(const ag_conv_axis *a, int64_t tap) {
    if (a->copy_per_tap) return tap * a->copy_pitch;
    int64_t shift = ag_conv_reach(a, tap) - a->lowest;
    if (a->copies == 1) return shift * a->pitch;
    return shift % a->copies * a->copy_pitch + shift / a->copies * a->pitch;
}

/* About how many cycles a vector takes: for a term of all rows, and to be moved to L2 or to L1. */
static double term_cycles(int64_t rows) { return 0.5 * (double)ag_max64(rows, 3); }
#define MOVE_CYCLES 6.0
#define NEAR_MOVE_CYCLES 2.0

/* Gathering also computes the taps that no window has, which near the border are most. */
static bool scatters(const ag_conv_layout *l, int64_t gathered, int64_t windows) {
    double cycles = term_cycles(l->channels);
    return (double)gathered * cycles > (double)windows * (cycles + MOVE_CYCLES);
}

/* Sets how an axis is walked if the image is the target. A band has room for `*room` positions. */
static void transpose_axis(ag_conv_layout *l, ag_conv_axis *a, int64_t *room) {
    const ag_conv_line image = a->source, result = a->unstaged;
    int64_t gathered = ag_ceil_div(image.size, image.step);
    a->source = result, a->unstaged = image;
    /* Threads would add to the same pixels, unless a band has the whole axis. */
    if (result.size <= *room && scatters(l, gathered, result.size)) {
        a->direction = AG_CONV_SCATTER, a->period = a->taps, a->extent = a->positions;
        *room /= a->extent;
    } else {
        a->direction = AG_CONV_GATHER, a->positions = gathered;
        a->period = ag_min64(a->taps, image.step / ag_common_divisor(a->dilation, image.step));
    }
    l->dense |= image.step > 1 || a->direction == AG_CONV_SCATTER;
}

/* Sets all that does not depend on the unfolding. A band has up to `room` positions. */
static void describe_axes(ag_conv_layout *l, const ag_conv *c, int64_t room, int64_t lanes) {
    const ag_window *w = &c->window;
    ag_conv_line image = {1, 1, 1}, result = {1, 1, 1};
    for (int d = AG_WINDOW_AXES - 1; d >= 0; d--) {
        ag_conv_axis *a = &l->axis[1 + d];
        int64_t stride = w->out[d] == 1 ? 1 : w->stride[d];
        image = (ag_conv_line){w->in[d], image.pitch * image.size, stride};
        result = (ag_conv_line){w->out[d], result.pitch * result.size, 1};
        *a = (ag_conv_axis){.direction = AG_CONV_FORWARD,
                            .taps = w->kernel[d],
                            .dilation = w->dilation[d],
                            .padding = w->padding[d],
                            .source = image,
                            .unstaged = result,
                            .period = 1,
                            .positions = w->out[d]};
        if (c->target == AG_CONV_IMAGE) transpose_axis(l, a, &room);
        int64_t first = ag_conv_reach(a, 0), last = ag_conv_reach(a, a->taps - 1);
        a->lowest = ag_min64(first, last), a->span = ag_max64(first, last) - a->lowest;
    }
    const ag_conv_line source = l->axis[1].source, unstaged = l->axis[1].unstaged;
    l->axis[0] = (ag_conv_axis){
        .taps = 1,
        .source = {c->images, c->groups * l->channels * source.size * source.pitch, 1},
        .unstaged = {c->images, c->groups * l->rows * unstaged.size * unstaged.pitch, 1},
        .period = 1,
        .positions = c->images};
    l->bands = l->band_positions = 1;
    for (int d = AG_CONV_AXES - 1; d >= 0; d--) {
        ag_conv_axis *a = &l->axis[d];
        if (!a->extent) {
            a->extent = ag_even_part(a->positions, room, d == AG_CONV_AXES - 1 ? lanes : 1);
            room = a->extent < a->positions ? 1 : room / a->extent;
        }
        l->bands *= ag_ceil_div(a->positions, a->extent);
        a->dense_pitch = l->band_positions, l->band_positions *= a->extent;
    }
}

/* An axis is also unfolded if that is no larger, as with a wide dilation. */
static void choose_copies(ag_conv_axis *a, bool unfolded) {
    int64_t phases = ag_min64(a->source.step, a->span + 1), each = ag_min64(a->taps, a->span + 1);
    int64_t length = a->extent + floor_div(a->span, a->source.step);
    unfolded |= (double)each * (double)a->extent <= (double)phases * (double)length;
    a->copies = unfolded ? each : phases;
    a->length = unfolded ? a->extent : length;
    a->copy_per_tap = unfolded && each == a->taps;
}

/* Of one channel. */
static double staged_elements(const ag_conv_layout *l) {
    double elements = 1;
    for (int d = 0; d < AG_CONV_AXES; d++)
        elements *= (double)l->axis[d].copies * (double)l->axis[d].length;
    return elements;
}

/* Unfolds the axes after `run_axis`. Gives about how many cycles a channel of a band then takes. */
static double unfold(ag_conv_layout *l, int run_axis, int64_t lanes) {
    enum { LAST = AG_CONV_AXES - 1 };
    double taps = 1, moves = 1;
    for (int d = 0; d <= LAST; d++) {
        ag_conv_axis *a = &l->axis[d];
        choose_copies(a, d > run_axis);
        taps *= (double)a->taps;
        moves *= (double)a->copies * (double)(d < LAST ? a->length : ag_ceil_div(a->length, lanes));
    }
    int64_t run = l->axis[run_axis].dense_pitch * l->axis[run_axis].extent;
    l->run_axis = run_axis;
    l->band_vectors = l->band_positions / run * ag_ceil_div(run, l->lanes);
    bool in_l1 = staged_elements(l) * (double)l->channels <= 1.5 * PANEL_VECTORS * (double)lanes;
    if (run_axis == 0) moves += moves / taps * (double)l->rows / (double)l->channels;
    return (double)l->band_vectors * taps * term_cycles(l->rows) +
           moves * (in_l1 ? NEAR_MOVE_CYCLES : MOVE_CYCLES);
}

/* Unfolding joins runs. It is tried for as long as they leave lanes idle, and there are several. */
static void unfold_best(ag_conv_layout *l, int64_t lanes) {
    int best = 0;
    double least = INFINITY;
    for (int d = AG_CONV_AXES - 1; d >= 0; d--) {
        const ag_conv_axis *a = &l->axis[d];
        double cycles = unfold(l, d, lanes);
        if (cycles <= least) least = cycles, best = d;
        int64_t run = a->dense_pitch * a->extent;
        if (run % l->lanes == 0 || run == l->band_positions || a->extent < a->positions) break;
    }
    if (l->run_axis != best) unfold(l, best, lanes);
    l->dense |= best == 0;
}

/* An odd number of cache lines, so that the channels fall into different sets. */
static int64_t channel_pitch(int64_t elements, int64_t size) {
    int64_t line = AG_ALIGNMENT / size;
    return (ag_ceil_div(elements, line) | 1) * line;
}

static bool nearly_fills(int64_t count, int64_t unit) {
    return 8 * count >= 7 * ag_round_up(count, unit);
}

/* The positions in a vector of correlate_wide(); or 0 if its rows would leave lanes idle, or serve
 * too few terms to be worth transposing. */
static int64_t wide_lanes(const ag_conv *c, int64_t lanes) {
    if (c->target != AG_CONV_KERNEL || c->inputs * ag_taps(&c->window) < 2 * lanes) return 0;
    bool pairs = c->dtype == AG_F32 && c->window.out[AG_WIDTH] % 2 == 0;
    if (pairs && nearly_fills(c->outputs, lanes)) return 2;
    return nearly_fills(c->outputs, 2 * lanes);
}

/* The planes above and below a band are staged too, so that of a volume is thicker. */
static int64_t positions_of_band(const ag_conv_layout *l, const ag_conv *c) {
    int64_t vectors = l->wide ? WIDE_VECTORS : l->panel_vectors;
    return vectors * l->lanes * (c->window.kernel[AG_DEPTH] > 1 ? 2 : 1);
}

/* correlate_wide() reads single pixels, so only padding and strides need a copy. */
static bool reads_in_place(const ag_conv_layout *l) {
    for (int d = 0; d < AG_CONV_AXES; d++)
        if (l->axis[d].padding > 0 || l->axis[d].source.step > 1) return false;
    return l->wide;
}

static void set_staged_pitches(ag_conv_layout *l, int64_t size) {
    int64_t pitch = 1;
    if (l->in_place) {
        for (ag_conv_axis *a = l->axis; a < l->axis + AG_CONV_AXES; a++)
            a->pitch = a->source.pitch, a->copies = 1, a->copy_per_tap = false;
        l->staged_pitch = l->axis[1].source.size * l->axis[1].source.pitch;
        return;
    }
    for (int d = AG_CONV_AXES - 1; d >= 0; d--)
        l->axis[d].pitch = pitch, pitch *= l->axis[d].length;
    for (int d = AG_CONV_AXES - 1; d >= 0; d--)
        l->axis[d].copy_pitch = pitch, pitch *= l->axis[d].copies;
    l->staged_pitch = channel_pitch(pitch, size);
}

bool ag_conv_choose_layout(ag_conv_layout *l, const ag_conv *c) {
    const ag_real_convs *kernels = ag_convs_of(c->dtype);
    int64_t size = ag_dtype_size(c->dtype), lanes = kernels->lanes;
    bool transposed = c->target == AG_CONV_IMAGE;
    l->channels = transposed ? c->outputs : c->inputs;
    l->rows = transposed ? c->inputs : c->outputs;
    l->dense = false;
    int64_t wide = wide_lanes(c, lanes);
    l->wide = wide > 0;
    l->lanes = wide ? wide : lanes;
    l->strip = wide ? 2 * lanes / wide : kernels->tile_rows;
    l->panel_vectors = PANEL_VECTORS / ag_min64(ag_max64(l->rows, 2), l->strip);
    describe_axes(l, c, positions_of_band(l, c), lanes);

    unfold_best(l, lanes);
    if (staged_elements(l) > 0x1p48) return false;

    l->in_place = reads_in_place(l);
    set_staged_pitches(l, size);
    l->dense_pitch = channel_pitch(l->band_positions, size);
    int64_t phases = 1;
    for (int d = 0; d < AG_CONV_AXES; d++) phases *= l->axis[d].period;
    int64_t most = CHUNK_TERMS / (ag_taps(&c->window) / phases);
    if (!l->in_place) most = ag_min64(most, CHUNK_BYTES / (l->staged_pitch * size));
    l->chunk = ag_even_part(l->channels, ag_max64(1, most), 1);
    return true;
}
