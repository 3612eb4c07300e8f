/* The bundle adjustment of model.h. */
#include "model.h"

#include "support/random.h"

#include <ambigrad/scalar.h>

enum { CAMERAS = 200, POINTS = 22106, OBSERVATIONS = 83718, FEWEST_VIEWS = 2 };
enum { TRANSLATION = 3, FOCAL_LENGTH = 6, DISTORTION = 7 };

scene draw_scene(ag_ctx *ctx) {
    static const double centre[CAMERA_SIZE] = {0, 0, 0, 0, 0, -10, 500, 0, 0};
    static const double spread[CAMERA_SIZE] = {0.5, 0.5, 0.5, 2, 2, 2, 40, 2e-2, 2e-3};
    rng r = {1};
    ag_tensor *noise = random_tensor(&r, ctx, AG_F64, AG_SHAPE(CAMERAS, CAMERA_SIZE), -1, 1);
    ag_tensor *ones = ag_ones(ctx, AG_I64, AG_SHAPE(OBSERVATIONS - FEWEST_VIEWS * POINTS));
    ag_tensor *views =
        ag_index_add(ag_full(ctx, AG_I64, AG_SHAPE(POINTS), FEWEST_VIEWS),
                     random_tensor(&r, ctx, AG_I64, ag_shape_of(ones), 0, POINTS), ones, 0);
    /* As in the files of Bundle Adjustment in the Large, observations go point by point. */
    ag_tensor *point_of = ag_zeros(ctx, AG_I64, AG_SHAPE(OBSERVATIONS));
    int64_t *next = (int64_t *)ag_data(point_of);
    const int64_t *count = ag_data(views);
    for (int64_t point = 0; count && point < POINTS; point++)
        for (int64_t k = 0; k < count[point]; k++) *next++ = point;
    return (scene){ag_add(ag_from(ctx, AG_F64, AG_SHAPE(CAMERA_SIZE), centre),
                          ag_mul(ag_from(ctx, AG_F64, AG_SHAPE(CAMERA_SIZE), spread), noise)),
                   random_tensor(&r, ctx, AG_F64, AG_SHAPE(POINTS, POINT_SIZE), -2, 2),
                   random_tensor(&r, ctx, AG_I64, AG_SHAPE(OBSERVATIONS), 0, CAMERAS), point_of,
                   random_tensor(&r, ctx, AG_F64, AG_SHAPE(OBSERVATIONS, PIXEL_SIZE), -200, 200)};
}

/* A camera and a point -> the pixel. Rodrigues' formula takes its limit at small angles. */
AG_KERNEL(project, {
    const AG_S *w = x, *p = x + CAMERA_SIZE;
    AG_S squared = ag_add(ag_add(ag_square(w[0]), ag_square(w[1])), ag_square(w[2]));
    AG_S angle = ag_sqrt(squared), c = ag_cos(angle), q[POINT_SIZE];
    AG_S a = ag_where(ag_gt(squared, 1e-16), ag_div(ag_sin(angle), angle), 1);
    AG_S b = ag_where(ag_gt(squared, 1e-16), ag_div(ag_sub(1, c), squared), 0.5);
    AG_S along =
        ag_mul(b, ag_add(ag_add(ag_mul(w[0], p[0]), ag_mul(w[1], p[1])), ag_mul(w[2], p[2])));
    for (int i = 0; i < POINT_SIZE; i++) {
        int j = (i + 1) % POINT_SIZE, k = (i + 2) % POINT_SIZE;
        AG_S cross = ag_sub(ag_mul(w[j], p[k]), ag_mul(w[k], p[j]));
        AG_S rotated = ag_add(ag_add(ag_mul(c, p[i]), ag_mul(a, cross)), ag_mul(along, w[i]));
        q[i] = ag_add(rotated, x[TRANSLATION + i]);
    }
    AG_S u = ag_div(q[0], q[2]), v = ag_div(q[1], q[2]), r = ag_add(ag_square(u), ag_square(v));
    AG_S distortion = ag_mul(r, ag_add(x[DISTORTION], ag_mul(x[DISTORTION + 1], r)));
    AG_S scale = ag_neg(ag_mul(x[FOCAL_LENGTH], ag_add(1, distortion)));
    y[0] = ag_mul(scale, u), y[1] = ag_mul(scale, v);
})

static ag_tensor *tensor_errors(ag_list in, void *user) {
    const scene *s = user;
    ag_tensor *cameras = ag_transpose(ag_index_select(in.at[0], s->camera_of, 0), 0, 1);
    ag_tensor *points = ag_transpose(ag_index_select(in.at[1], s->point_of, 0), 0, 1);
    ag_tensor *x[CAMERA_SIZE + POINT_SIZE], *pixel[PIXEL_SIZE] = {0};
    for (int i = 0; i < CAMERA_SIZE; i++) x[i] = ag_at(cameras, i);
    for (int i = 0; i < POINT_SIZE; i++) x[CAMERA_SIZE + i] = ag_at(points, i);
    ag_list all = {x, CAMERA_SIZE + POINT_SIZE};
    ag_call(ag_map(ag_context_of(in.at[0]), AG_MAPPED(project), all.count, PIXEL_SIZE), all,
            AG_OUT(pixel));
    return ag_sub(ag_stack((ag_list){pixel, PIXEL_SIZE}, 1), s->pixels);
}

AG_BODY(scalar_errors, {
    const scene *s = user;
    const int64_t *camera_of = ag_data(s->camera_of), *point_of = ag_data(s->point_of);
    const double *pixels = ag_data(s->pixels);
    const AG_S *points = x + ag_count(s->cameras);
    for (int64_t k = 0; k < OBSERVATIONS; k++) {
        AG_S own[CAMERA_SIZE + POINT_SIZE], pixel[PIXEL_SIZE];
        for (int i = 0; i < CAMERA_SIZE; i++) own[i] = x[CAMERA_SIZE * camera_of[k] + i];
        for (int i = 0; i < POINT_SIZE; i++)
            own[CAMERA_SIZE + i] = points[POINT_SIZE * point_of[k] + i];
        AG_NAME(project)(own, pixel);
        for (int i = 0; i < PIXEL_SIZE; i++)
            y[PIXEL_SIZE * k + i] = ag_sub(pixel[i], pixels[PIXEL_SIZE * k + i]);
    }
})

ag_fn *reprojection_errors(scene *s, model_form form) {
    ag_ctx *ctx = ag_context_of(s->pixels);
    int64_t unknowns = ag_count(s->cameras) + ag_count(s->points);
    if (form == SCALAR_FORM)
        return ag_traced_function(ctx, AG_TRACED(scalar_errors), unknowns, ag_shape_of(s->pixels),
                                  s);
    return ag_function(ctx, tensor_errors, s);
}
