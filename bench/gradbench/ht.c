/* Hand tracking. The whole Jacobian is one pass on jets, in which every point's two coordinates on
 * its triangle share two lanes. */
#include "job.h"

#define AG_JET_LANES 28
#define AG_LOCAL_JETS
#include <ambigrad/scalar.h>
#include <string.h>

/* theta holds a rotation, a translation and four angles for each finger. */
enum { TRANSLATION = 3, FIRST_ANGLE = 6, FINGERS = 5, PARAMETERS = 26, SURFACE_LANES = 2 };

typedef struct {
    int64_t bones, vertices, points;
    const int64_t *parents, *triangles;
    const double *relative, *inverse; /* a 4 x 4 matrix for each bone */
    const double *rest, *weights;     /* for each vertex */
    bool mirrored;

    const double *theta, *measured;
    const double *us;       /* NULL, if points are matched to vertices */
    const int64_t *matches; /* a vertex or a triangle for each point */

    void *frames, *places; /* room for the scalars */
    bool *placed;
    double *out;
} hand;

INLINE void store_row(const hand *h, int64_t row, ag_jet y) {
    if (h->us)
        memcpy(h->out + row * AG_JET_LANES, y.tangent, AG_JET_LANES * sizeof(double));
    else
        memcpy(h->out + row * PARAMETERS, y.tangent + SURFACE_LANES, PARAMETERS * sizeof(double));
}

/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S double
#define INPUT(x, lane) (x)
#define OUTPUT(h, row, y) ((h)->out[row] = (y))
#include "ht.inc"
#define AG_S ag_jet
#define INPUT ag_jet_seed
#define OUTPUT store_row
#include "ht.inc"
/* NOLINTEND(readability-duplicate-include) */

/* Returns the number of triangles. */
static int64_t read_model(job *j, hand *h) {
    int64_t bones[] = {ANY, 4, 4}, vertices[] = {ANY, 4}, triangles[] = {ANY, 3};
    h->relative = read_numbers(j, "data.model.base_relatives", 3, bones);
    h->inverse = read_numbers(j, "data.model.inverse_base_absolutes", 3, bones);
    h->bones = bones[0];
    if (h->bones <= 4L * FINGERS) refuse(j, "the model needs a wrist, and four bones a finger");
    h->parents = read_integers(j, "data.model.parents", 1, bones, -1, h->bones);
    for (int64_t bone = 0; h->parents && bone < h->bones; bone++)
        if (h->parents[bone] >= bone) refuse(j, "in \"parents\", a bone must follow its parent");
    h->rest = read_numbers(j, "data.model.base_positions", 2, vertices);
    h->vertices = vertices[0];
    h->weights = read_numbers(j, "data.model.weights", 2, (int64_t[]){h->vertices, h->bones});
    h->triangles = read_integers(j, "data.model.triangles", 2, triangles, 0, h->vertices - 1);
    h->mirrored = read_flag(j, "data.model.is_mirrored");
    return triangles[0];
}

static void set_up(job *j) {
    hand *h = j->state = take(j, 1, sizeof *h);
    if (!h) return;
    int64_t triangles = read_model(j, h), points[] = {ANY, 3}, pairs[] = {ANY, 2};
    h->theta = read_numbers(j, "theta", 1, (int64_t[]){PARAMETERS});
    h->us = read_numbers(j, "us", 2, pairs);
    if (pairs[0])
        points[0] = pairs[0];
    else
        h->us = NULL;
    h->measured = read_numbers(j, "data.points", 2, points);
    h->points = points[0];
    h->matches = read_integers(j, "data.correspondences", 1, points, 0,
                               (h->us ? triangles : h->vertices) - 1);
    size_t scalar = wants_derivative(j) ? sizeof(ag_jet) : sizeof(double);
    h->frames = take(j, 2 * h->bones, 12 * scalar);
    h->places = take(j, h->vertices, 3 * scalar);
    h->placed = take(j, h->vertices, sizeof *h->placed);
    int64_t shape[] = {3 * h->points, h->us ? AG_JET_LANES : PARAMETERS};
    h->out = take_output(j, (ag_ints){shape, wants_derivative(j) ? 2 : 1});
    j->run = wants_derivative(j) ? residuals_ag_jet : residuals_double;
}

const eval ht_eval = {"ht", {"objective", "jacobian"}, set_up};
