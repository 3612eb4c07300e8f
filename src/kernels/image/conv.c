/* Direct convolution. Each thread stages a band of one array (conv_layout.h), and lists its vectors
 * for the kernels of conv_tiles.h, which read the weights and write the target where they are.
 *
 * With a stride, the image falls into phases, each of which only some taps reach. Each phase of its
 * gradient is a convolution of its own, which is then added to the image. */
#include "kernels/image/conv.h"

#include "kernels/capacity.h"
#include "kernels/linalg/gemm.h"

#include <string.h>

/* So many rows are computed at a time, so that their weights and results stay in L2. */
#define BLOCK_ROWS 32

/* A smaller source is likely to be in L2 already. */
#define PREFETCHED_BYTES (256 << 10)

static int64_t kernel_elements(const ag_conv *c) {
    return c->groups * c->outputs * c->inputs * ag_taps(&c->window);
}

static int64_t terms_bytes(const ag_conv_plan *plan) {
    int64_t terms = plan->layout.chunk * ag_taps(&plan->conv.window);
    return ag_round_up(terms * (int64_t)sizeof(ag_conv_term), AG_ALIGNMENT);
}

static int64_t chunks_of(const ag_conv_layout *l) { return ag_ceil_div(l->channels, l->chunk); }

static int64_t strips_of(const ag_conv_plan *plan) {
    return ag_ceil_div(plan->layout.rows, plan->layout.strip);
}

/* Scratch holds the terms, what each thread needs, and all parts of the kernel but the first. */
int64_t ag_conv_prepare(ag_conv_plan *plan, const ag_conv *c) {
    const ag_conv_layout *l = &plan->layout;
    if (!ag_conv_choose_layout(&plan->layout, c)) return -1;
    plan->conv = *c, plan->kernels = ag_convs_of(c->dtype);
    /* Staging costs about as much as two more rows. */
    double terms = (double)(c->images * c->groups * l->channels) * (double)ag_taps(&c->window) *
                   (double)ag_product(c->window.out, AG_WINDOW_AXES);
    plan->work = ag_work_of_flops(terms * (double)(l->rows + 2), c->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    int64_t size = ag_dtype_size(c->dtype), panel_vectors = 0;
    plan->parts = 1;
    if (c->target == AG_CONV_KERNEL) {
        int64_t most = ag_min64(l->bands, plan->work / AG_PARALLEL_WORK * 2);
        while (2 * plan->parts <= most && plan->parts * c->groups * chunks_of(l) < 16)
            plan->parts *= 2;
        panel_vectors =
            l->wide ? 2 * l->band_vectors
                    : ag_min64(l->band_vectors, l->panel_vectors) * ag_min64(l->rows, l->strip);
    }
    bool dense = l->dense || c->target == AG_CONV_IMAGE;
    plan->dense_at = plan->staged_bytes =
        l->in_place ? 0 : l->chunk * l->staged_pitch * size + AG_ALIGNMENT;
    plan->panel_at = plan->dense_at + dense * ag_min64(l->rows, BLOCK_ROWS) * l->dense_pitch * size;
    plan->vectors_at = plan->panel_at + panel_vectors * plan->kernels->lanes * size;
    plan->thread_bytes = ag_round_up(
        plan->vectors_at + l->band_vectors * (int64_t)sizeof(ag_conv_vector), AG_ALIGNMENT);
    return terms_bytes(plan) + plan->capacity * plan->thread_bytes +
           (plan->parts - 1) * kernel_elements(c) * size;
}

typedef struct {
    const ag_conv_plan *plan;
    const ag_conv_layout *layout;
    int64_t size, taps;
    char *source, *kernel, *unstaged;
    char *scratch, *parts;
    ag_conv_term *terms;
    int64_t source_pitch, unstaged_pitch; /* from channel to channel */
    int64_t kernel_row_pitch, kernel_channel_pitch;
    int64_t period[AG_CONV_AXES]; /* the phases along each axis */
    bool dense, tap_by_tap, prefetches;
} job;

/* Steps through all indices below `limit`, the last one fastest. False after the end. */
static bool advance(int64_t index[AG_CONV_AXES], const int64_t limit[AG_CONV_AXES]) {
    for (int d = AG_CONV_AXES - 1; d >= 0; index[d--] = 0)
        if (++index[d] < limit[d]) return true;
    return false;
}

/* A phase is named by its first tap along each axis. Gives the number of its taps. */
static int64_t count_taps(const job *work, const int64_t *phase, int64_t along[AG_CONV_AXES]) {
    for (int d = 0; d < AG_CONV_AXES; d++) {
        int64_t left = work->layout->axis[d].taps - phase[d];
        along[d] = work->period[d] == 1 ? left : ag_ceil_div(left, work->period[d]);
    }
    return ag_product(along, AG_CONV_AXES);
}

/* The terms of a whole chunk, by phase, channel and tap. */
static void list_terms(const job *work) {
    const ag_conv_layout *l = work->layout;
    ag_conv_term *term = work->terms;
    int64_t phase[AG_CONV_AXES] = {0}, along[AG_CONV_AXES], index[AG_CONV_AXES] = {0};
    do {
        int64_t taps = count_taps(work, phase, along);
        do {
            *term = (ag_conv_term){0};
            for (int d = 1; d < AG_CONV_AXES; d++) {
                int64_t tap = phase[d] + index[d] * work->period[d];
                term->staged += ag_conv_tap_offset(&l->axis[d], tap);
                term->kernel = term->kernel * l->axis[d].taps + tap;
            }
            term++;
        } while (advance(index, along));
        for (int64_t left = (l->chunk - 1) * taps; left > 0; left--, term++)
            *term = (ag_conv_term){term[-taps].staged + l->staged_pitch,
                                   term[-taps].kernel + work->kernel_channel_pitch};
    } while (advance(phase, work->period));
}

/* What one thread works with. */
typedef struct {
    const job *work;
    ag_box_mover *move;
    char *staged, *dense, *panel;
    ag_conv_vector *vectors;
    int64_t vector_count;
    int64_t band, start[AG_CONV_AXES], extent[AG_CONV_AXES];
    ag_upcoming next; /* the source of the next chunk */
} worker;

static worker worker_for(const job *work, int thread) {
    const ag_conv_plan *plan = work->plan;
    char *scratch = work->scratch + thread * plan->thread_bytes;
    return (worker){work,
                    ag_windows_of(plan->conv.dtype)->move_box,
                    scratch,
                    scratch + plan->dense_at,
                    scratch + plan->panel_at,
                    (ag_conv_vector *)(scratch + plan->vectors_at),
                    .band = -1};
}

static void list_vectors(worker *self) {
    const job *work = self->work;
    const ag_conv_layout *l = work->layout;
    int64_t lanes = l->lanes, index[AG_CONV_AXES] = {0}, runs[AG_CONV_AXES];
    for (int d = 0; d < AG_CONV_AXES; d++) runs[d] = d < l->run_axis ? self->extent[d] : 1;
    int64_t run = self->extent[l->run_axis] * l->axis[l->run_axis].dense_pitch;
    ag_conv_vector *next = self->vectors;
    ag_conv_vector *next_partial = next + ag_product(runs, AG_CONV_AXES) * (run / lanes);
    bool partial_last = work->plan->conv.target == AG_CONV_KERNEL;
    do {
        ag_conv_vector v = {0, 0, lanes};
        for (int d = 0; d < l->run_axis; d++) {
            const ag_conv_axis *a = &l->axis[d];
            v.staged += index[d] * a->pitch;
            v.unstaged += index[d] * (work->dense ? a->dense_pitch : a->unstaged.pitch);
        }
        for (int64_t left = run; left > 0; left -= lanes, v.staged += lanes, v.unstaged += lanes) {
            v.lanes = ag_min64(lanes, left);
            *(partial_last && left < lanes ? next_partial++ : next++) = v;
        }
    } while (advance(index, runs));
    self->vector_count = (partial_last ? next_partial : next) - self->vectors;
}

/* Bands are numbered with the last axis fastest. Takes this axis off `band`, and gives the band's
 * positions along it. */
static ag_interval positions_along(const ag_conv_axis *a, int64_t *band) {
    if (a->extent == a->positions) return (ag_interval){0, a->extent};
    int64_t count = ag_ceil_div(a->positions, a->extent), start = *band % count * a->extent;
    *band /= count;
    return (ag_interval){start, ag_min64(start + a->extent, a->positions)};
}

/* What some positions cover of the source, and of its padding. */
static ag_interval covered_by(const ag_conv_axis *a, ag_interval positions) {
    return (ag_interval){positions.begin * a->source.step + a->lowest,
                         (positions.end - 1) * a->source.step + a->lowest + a->span + 1};
}

/* Staging never writes the padding. So that is cleared once, and again where it moves. */
static void select_band(worker *self, int64_t band) {
    if (band == self->band) return;
    bool resized = false, padding_moves = self->band < 0;
    self->band = band;
    for (int d = AG_CONV_AXES - 1; d >= 0; d--) {
        const ag_conv_axis *a = &self->work->layout->axis[d];
        ag_interval positions = positions_along(a, &band), covered = covered_by(a, positions);
        if (a->extent < a->positions)
            padding_moves |= covered.begin < 0 || covered.end > a->source.size;
        resized |= positions.end - positions.begin != self->extent[d];
        self->start[d] = positions.begin, self->extent[d] = positions.end - positions.begin;
    }
    if (resized) list_vectors(self);
    if (padding_moves && !self->work->layout->in_place)
        memset(self->staged, 0, self->work->plan->staged_bytes);
}

/* What staging a chunk will read: a run for each image, or for each channel of a single one. Gives
 * none if they would hold much else. */
static ag_upcoming source_of(const job *work, int64_t band, int64_t group, int64_t channel) {
    const ag_conv_layout *l = work->layout;
    if (!work->prefetches || band == l->bands) return (ag_upcoming){0};
    int64_t first = (group * l->channels + channel) * work->source_pitch, length = 1, images = 1;
    for (int d = AG_CONV_AXES - 1; d >= 0; d--) {
        const ag_conv_axis *a = &l->axis[d];
        ag_interval read =
            ag_inside(covered_by(a, positions_along(a, &band)), 0, 1, a->source.size);
        if (read.begin >= read.end) return (ag_upcoming){0};
        first += read.begin * a->source.pitch;
        if (d > 0) length += (read.end - read.begin - 1) * a->source.pitch;
        images = read.end - read.begin;
    }
    if (images * length > 2 * l->staged_pitch) return (ag_upcoming){0};
    int64_t channels = ag_min64(l->chunk, l->channels - channel), size = work->size;
    const char *data = work->source + first * size;
    if (images == 1)
        return (ag_upcoming){data, channels, work->source_pitch * size, length * size, 0};
    return (ag_upcoming){data, images, l->axis[0].source.pitch * size,
                         channels * work->source_pitch * size, 0};
}

/* The offsets of a box's first element. */
typedef struct {
    int64_t image, staged;
} corner;

/* Sets an axis of a box to the positions `within` that are inside a line, on which position 0 is at
 * `origin`. False if there are none. */
static inline bool place_axis(ag_box_axis *axis, corner *at, ag_conv_line line, int64_t origin,
                              ag_interval within, int64_t staged_pitch) {
    within = ag_inside(within, origin, line.step, line.size);
    if (within.begin >= within.end) return false;
    *axis = (ag_box_axis){within.end - within.begin, line.step * line.pitch, staged_pitch};
    at->image += (origin + within.begin * line.step) * line.pitch;
    at->staged += within.begin * staged_pitch;
    return true;
}

/* Stages each copy along the axes from `d` on. The box has the channels, and the axes before. */
static void stage_copies(const worker *self, ag_box_axis *box, corner outer, int d) {
    const job *work = self->work;
    const ag_conv_axis *a = &work->layout->axis[d];
    ag_interval all = {0, a->length - a->extent + self->extent[d]};
    for (int64_t copy = 0; copy < a->copies; copy++) {
        corner at = {outer.image, outer.staged + copy * a->copy_pitch};
        int64_t origin = self->start[d] * a->source.step + ag_conv_copy_origin(a, copy);
        if (!place_axis(&box[1 + d], &at, a->source, origin, all, a->pitch)) continue;
        if (d + 1 < AG_CONV_AXES)
            stage_copies(self, box, at, d + 1);
        else
            self->move(AG_BOX_STAGE, box, work->source + at.image * work->size,
                       self->staged + at.staged * work->size);
    }
}

/* Gives how many channels the chunk has. */
static int64_t stage_chunk(worker *self, int64_t group, int64_t channel) {
    const ag_conv_layout *l = self->work->layout;
    int64_t pitch = self->work->source_pitch, count = ag_min64(l->chunk, l->channels - channel);
    corner at = {(group * l->channels + channel) * pitch, 0};
    if (l->in_place) {
        for (int d = 0; d < AG_CONV_AXES; d++) at.image += self->start[d] * l->axis[d].pitch;
        self->staged = self->work->source + at.image * self->work->size;
    } else {
        ag_box_axis box[AG_BOX_RANK];
        box[0] = (ag_box_axis){count, pitch, l->staged_pitch};
        stage_copies(self, box, at, 0);
    }
    return count;
}

/* Moves one phase of some rows of the band between the unstaged array and the dense band. Clearing
 * takes all phases. */
static void move_unstaged(const worker *self, ag_box_move move, int64_t group, ag_interval rows,
                          const int64_t *phase) {
    const job *work = self->work;
    const ag_conv_layout *l = work->layout;
    ag_box_axis box[AG_BOX_RANK] = {{rows.end - rows.begin, work->unstaged_pitch, l->dense_pitch}};
    corner at = {(group * l->rows + rows.begin) * work->unstaged_pitch, 0};
    for (int d = 0; d < AG_CONV_AXES; d++) {
        const ag_conv_axis *a = &l->axis[d];
        ag_conv_line line = a->unstaged;
        ag_interval within = {0, self->extent[d]};
        int64_t origin = self->start[d] * line.step;
        if (move == AG_BOX_CLEAR) {
            within.end = a->extent == a->positions ? line.size : within.end * line.step;
            line.step = 1;
        } else {
            origin += ag_conv_landing(a, phase[d]);
            if (work->tap_by_tap)
                within = ag_inside(within, self->start[d] + ag_conv_reach(a, phase[d]), 1,
                                   a->source.size);
        }
        if (!place_axis(&box[1 + d], &at, line, origin, within,
                        move == AG_BOX_CLEAR ? 0 : a->dense_pitch))
            return;
    }
    self->move(move, box, work->unstaged + at.image * work->size,
               self->dense + at.staged * work->size);
}

/* The product for some rows and the staged chunk, without its terms. */
static ag_conv_product product_of(worker *self, char *kernel, int64_t group, ag_interval rows,
                                  int64_t channel) {
    const job *work = self->work;
    const ag_conv_layout *l = work->layout;
    int64_t weight = group * l->rows * l->channels * work->taps +
                     rows.begin * work->kernel_row_pitch + channel * work->kernel_channel_pitch;
    int64_t element = (group * l->rows + rows.begin) * work->unstaged_pitch;
    for (int d = 0; d < AG_CONV_AXES; d++) element += self->start[d] * l->axis[d].unstaged.pitch;
    return (ag_conv_product){.staged = self->staged,
                             .kernel = kernel + weight * work->size,
                             .unstaged =
                                 work->dense ? self->dense : work->unstaged + element * work->size,
                             .kernel_pitch = work->kernel_row_pitch,
                             .unstaged_pitch = work->dense ? l->dense_pitch : work->unstaged_pitch,
                             .rows = rows.end - rows.begin,
                             .terms = work->terms,
                             .vector_count = self->vector_count,
                             .vectors = self->vectors,
                             .next = &self->next};
}

static void convolve_block(worker *self, int64_t group, ag_interval rows, int64_t channel,
                           int64_t channels) {
    const job *work = self->work;
    ag_conv_product p = product_of(self, work->kernel, group, rows, channel);
    if (!work->dense) {
        p.term_count = channels * work->taps, p.add = channel > 0;
        work->plan->kernels->convolve(&p);
        return;
    }
    int64_t phase[AG_CONV_AXES] = {0}, along[AG_CONV_AXES];
    if (channel == 0) move_unstaged(self, AG_BOX_CLEAR, group, rows, phase);
    do {
        int64_t taps = count_taps(work, phase, along);
        p.term_count = channels * taps;
        work->plan->kernels->convolve(&p);
        move_unstaged(self, AG_BOX_ADD, group, rows, phase);
        p.terms += work->layout->chunk * taps;
    } while (advance(phase, work->period));
}

/* The items of both tasks are numbered with the strips of rows last. Takes those from `*item` on
 * that differ only in the strip, and gives their rows. `rest` gets the rest of their number. */
static ag_interval take_strips(const ag_conv_plan *plan, int64_t *item, int64_t end,
                               int64_t *rest) {
    int64_t strips = strips_of(plan), first = *item % strips, height = plan->layout.strip;
    int64_t count = ag_min64(strips - first, end - *item);
    *rest = *item / strips, *item += count;
    return (ag_interval){first * height, ag_min64((first + count) * height, plan->layout.rows)};
}

/* An item is a strip of a group of a band. */
static void compute_unstaged(const void *opaque, int64_t item, int64_t end, int thread) {
    worker self = worker_for(opaque, thread);
    const ag_conv_plan *plan = self.work->plan;
    for (int64_t slab; item < end;) {
        ag_interval rows = take_strips(plan, &item, end, &slab);
        int64_t groups = plan->conv.groups, group = slab % groups;
        select_band(&self, slab / groups);
        for (int64_t channel = 0; channel < plan->layout.channels; channel += plan->layout.chunk) {
            int64_t channels = stage_chunk(&self, group, channel);
            int64_t next = (channel + channels) % plan->layout.channels, next_slab = slab + !next;
            self.next = source_of(self.work, next_slab / groups, next_slab % groups, next);
            for (int64_t row = rows.begin; row < rows.end; row += BLOCK_ROWS)
                convolve_block(&self, group,
                               (ag_interval){row, ag_min64(row + BLOCK_ROWS, rows.end)}, channel,
                               channels);
        }
    }
}

static void correlate_strip(const worker *self, ag_conv_product *p) {
    const ag_conv_layout *l = self->work->layout;
    const ag_real_convs *kernels = self->work->plan->kernels;
    if (l->wide) {
        kernels->correlate_wide(p, self->vector_count / self->extent[0], self->panel);
        return;
    }
    int64_t part = ag_even_part(self->vector_count, l->panel_vectors, 1);
    for (int64_t left = self->vector_count; left > 0; left -= part, p->add = true) {
        p->vector_count = ag_min64(part, left);
        kernels->correlate(p, self->panel);
        p->vectors += p->vector_count;
    }
}

/* An item is a strip of a chunk of a group of a part; a part sums over a range of bands. */
static void compute_kernel(const void *opaque, int64_t item, int64_t end, int thread) {
    static const int64_t only_phase[AG_CONV_AXES];
    const job *work = opaque;
    worker self = worker_for(work, thread);
    const ag_conv_plan *plan = work->plan;
    const ag_conv_layout *l = work->layout;
    for (int64_t rest, chunks = chunks_of(l); item < end;) {
        ag_interval rows = take_strips(plan, &item, end, &rest);
        int64_t channel = rest % chunks * l->chunk, group = rest / chunks % plan->conv.groups;
        int64_t part = rest / chunks / plan->conv.groups, first = part * l->bands / plan->parts;
        char *kernel = part ? work->parts + (part - 1) * kernel_elements(&plan->conv) * work->size
                            : work->kernel;
        for (int64_t band = first; band < (part + 1) * l->bands / plan->parts; band++) {
            select_band(&self, band);
            int64_t channels = stage_chunk(&self, group, channel);
            self.next = source_of(work, band + 1, group, channel);
            for (int64_t row = rows.begin; row < rows.end; row += l->strip) {
                ag_interval strip = {row, ag_min64(row + l->strip, rows.end)};
                ag_conv_product p = product_of(&self, kernel, group, strip, channel);
                p.term_count = channels * work->taps, p.add = band > first;
                if (work->dense) move_unstaged(&self, AG_BOX_STAGE, group, strip, only_phase);
                correlate_strip(&self, &p);
            }
        }
    }
}

void ag_conv_run(const ag_conv_plan *plan, char *const array[3], char *scratch) {
    const ag_conv *c = &plan->conv;
    const ag_conv_layout *l = &plan->layout;
    bool transposed = c->target == AG_CONV_IMAGE;
    int64_t taps = ag_taps(&c->window);
    job work = {plan,
                l,
                ag_dtype_size(c->dtype),
                taps,
                .source = array[transposed ? AG_CONV_RESULT : AG_CONV_IMAGE],
                .kernel = array[AG_CONV_KERNEL],
                .unstaged = array[transposed ? AG_CONV_IMAGE : AG_CONV_RESULT],
                .scratch = scratch + terms_bytes(plan),
                .terms = (ag_conv_term *)scratch,
                .source_pitch = l->axis[1].source.size * l->axis[1].source.pitch,
                .unstaged_pitch = l->axis[1].unstaged.size * l->axis[1].unstaged.pitch,
                .kernel_row_pitch = transposed ? taps : c->inputs * taps,
                .kernel_channel_pitch = transposed ? c->inputs * taps : taps};
    work.prefetches =
        !l->in_place && c->images * l->axis[0].source.pitch * work.size >= PREFETCHED_BYTES;
    work.parts = work.scratch + plan->capacity * plan->thread_bytes;
    /* The zeros around a staged result stand for windows that do not exist, and must not meet a
     * weight that is not finite. Then each tap is a phase, and is added only where it has a window.
     */
    work.tap_by_tap = transposed && !plan->kernels->all_finite(work.kernel, kernel_elements(c));
    work.dense = l->dense || work.tap_by_tap;
    for (int d = 0; d < AG_CONV_AXES; d++)
        work.period[d] = work.tap_by_tap ? l->axis[d].taps : l->axis[d].period;
    list_terms(&work);
    int threads = ag_threads_within(plan->capacity, plan->work);
    int64_t strips = c->groups * strips_of(plan);
    if (c->target != AG_CONV_KERNEL) {
        ag_parallel_for(l->bands * strips, threads, compute_unstaged, &work);
        return;
    }
    ag_parallel_for(plan->parts * chunks_of(l) * strips, threads, compute_kernel, &work);
    ag_add_parts(c->dtype, plan->parts - 1, kernel_elements(c), work.parts, work.kernel);
}
