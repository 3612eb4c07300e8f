/* The posed hand and its distances from the measured points, over AG_S. */
#include "rotation.inc"

/* The upper rows of a 4 x 4 transform. */
typedef struct {
    AG_S at[3][4];
} AG_NAME(frame);

/* A row of a frame times a column of numbers, which are `step` apart. */
INLINE AG_S AG_NAME(row_times)(const AG_S *row, const double *column, int64_t step) {
    return ag_add(ag_add(ag_mul(row[0], column[0]), ag_mul(row[1], column[step])),
                  ag_add(ag_mul(row[2], column[2 * step]), ag_mul(row[3], column[3 * step])));
}

static void AG_NAME(compose)(const AG_NAME(frame) * a, const double *b, AG_NAME(frame) * product) {
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 4; k++) product->at[i][k] = AG_NAME(row_times)(a->at[i], b + k, 4);
}

/* Turns the frame's axis `from` towards its axis `to`. */
static void AG_NAME(turn)(AG_NAME(frame) * f, int from, int to, const AG_S *angle) {
    AG_S cosine = ag_cos(*angle), sine = ag_sin(*angle);
    for (int i = 0; i < 3; i++) {
        AG_S u = f->at[i][from], v = f->at[i][to];
        f->at[i][from] = ag_add(ag_mul(u, cosine), ag_mul(v, sine));
        f->at[i][to] = ag_sub(ag_mul(v, cosine), ag_mul(u, sine));
    }
}

/* The mirroring and rotation of the whole hand. The eval takes a tiny rotation for none. */
static void AG_NAME(orient)(const hand *h, const AG_S *axis, AG_NAME(frame) * root) {
    bool tiny = sqrt(ag_item(AG_NAME(dot)(axis, axis))) < 1e-4;
    memset(root, 0, sizeof *root);
    for (int k = 0; k < 3; k++) {
        AG_S unit[3] = {0}, turned[3];
        unit[k] = ag_as(AG_S, k == 0 && h->mirrored ? -1 : 1);
        AG_NAME(rotate)(axis, unit, turned);
        for (int i = 0; i < 3; i++) root->at[i][k] = tiny ? unit[i] : turned[i];
    }
}

/* Sets what each bone does to a vertex. `joint` is room for as many frames. */
static void AG_NAME(pose)(const hand *h, const AG_S *theta, AG_NAME(frame) * joint,
                          AG_NAME(frame) * motion) {
    AG_NAME(frame) root;
    AG_NAME(orient)(h, theta, &root);
    for (int64_t bone = 0; bone < h->bones; bone++) {
        int64_t parent = h->parents[bone], finger = (bone - 1) / 4, link = (bone - 1) % 4;
        AG_NAME(compose)
        (parent < 0 ? &root : joint + parent, h->relative + 16 * bone, joint + bone);
        /* A finger's first bone is fixed, the second spreads and bends, and the others bend. */
        if (link > 0 && finger < FINGERS) {
            const AG_S *angle = theta + FIRST_ANGLE + 4 * finger;
            if (link == 1) AG_NAME(turn)(joint + bone, 0, 1, angle + 1);
            AG_NAME(turn)(joint + bone, 1, 2, link == 1 ? angle : angle + link);
        }
        AG_NAME(compose)(joint + bone, h->inverse + 16 * bone, motion + bone);
    }
}

/* The place of a vertex, worked out when a point first needs it. */
static const AG_S *AG_NAME(place)(const hand *h, const AG_S *theta, const AG_NAME(frame) * motion,
                                  int64_t vertex) {
    AG_S *place = (AG_S *)h->places + 3 * vertex;
    if (h->placed[vertex]) return place;
    h->placed[vertex] = true;
    memcpy(place, theta + TRANSLATION, 3 * sizeof *place);
    for (int64_t bone = 0; bone < h->bones; bone++) {
        double weight = h->weights[vertex * h->bones + bone];
        for (int i = 0; weight != 0 && i < 3; i++) {
            AG_S moved = AG_NAME(row_times)(motion[bone].at[i], h->rest + 4 * vertex, 1);
            place[i] = ag_add(place[i], ag_mul(moved, weight));
        }
    }
    return place;
}

/* INPUT(x, lane) makes a scalar of an input, and OUTPUT(h, row, y) stores a residual. */
static void AG_NAME(residuals)(job *j) {
    const hand *h = j->state;
    AG_S theta[PARAMETERS];
    for (int k = 0; k < PARAMETERS; k++) theta[k] = INPUT(h->theta[k], SURFACE_LANES + k);
    AG_NAME(frame) *joint = h->frames, *motion = joint + h->bones;
    AG_NAME(pose)(h, theta, joint, motion);
    memset(h->placed, 0, h->vertices * sizeof *h->placed);
    for (int64_t n = 0; n < h->points; n++) {
        const double *point = h->measured + 3 * n;
        if (!h->us) {
            const AG_S *place = AG_NAME(place)(h, theta, motion, h->matches[n]);
            for (int i = 0; i < 3; i++) OUTPUT(h, 3 * n + i, ag_sub(point[i], place[i]));
            continue;
        }
        const AG_S *corner[3];
        for (int k = 0; k < 3; k++)
            corner[k] = AG_NAME(place)(h, theta, motion, h->triangles[3 * h->matches[n] + k]);
        AG_S u = INPUT(h->us[2 * n], 0), v = INPUT(h->us[2 * n + 1], 1);
        AG_S w = ag_sub(ag_sub(1, u), v);
        for (int i = 0; i < 3; i++) {
            AG_S on_surface = ag_add(ag_add(ag_mul(u, corner[0][i]), ag_mul(v, corner[1][i])),
                                     ag_mul(w, corner[2][i]));
            OUTPUT(h, 3 * n + i, ag_sub(point[i], on_surface));
        }
    }
}

#undef AG_S
#undef INPUT
#undef OUTPUT
