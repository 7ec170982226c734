/* Projections of one layer, walked voxel by voxel. A ray's state keeps the extreme or the integral in
 * color[0], counted from layer->zero for integrals, and the length that was not a hole in color[1]. */
#include "volume/profile.h"

#define SEEKS_EXTREME (VX_MODE == VX_MODE_MAX || VX_MODE == VX_MODE_MIN)
/* The minimum is the maximum of the negated field. */
#define SIGN (VX_MODE == VX_MODE_MIN ? -1.0f : 1.0f)
#define TOP (VX_MODE == VX_MODE_MIN ? LOWEST : HIGHEST)

/* Voxels between the samples that give a first guess, against which most cells then lose unread. */
#define SCOUTING_STRIDE 8.0f

INLINE vfloat ceiling_of(const vx_brick_shape *shape, __global const uchar *statistics, vuint index,
                         int plane)
{
    const vfloat top = SIGN * gather_statistic(statistics, shape->type, index + TOP * plane);
    if (!IS_CUBIC)
        return top;
    const vfloat bottom = SIGN * gather_statistic(statistics, shape->type, index + (1 - TOP) * plane);
    return top >= bottom ? top + VX_CUBIC_OVERSHOOT * (top - bottom) : top;
}

INLINE vfloat block_ceiling(const vx_brick_shape *shape, __global const uchar *statistics, const walk *way,
                            spot here)
{
    vint block[3];
    FOR_AXES (i)
        block[i] = cell_along(way, shape, here, i) >> VX_BLOCK_SHIFT;
    const vint index = 3 * shape->cell_plane + block[0] + block[1] * shape->block_row_stride +
                       block[2] * shape->block_slice_stride;
    return ceiling_of(shape, statistics, as_vuint(index), shape->block_plane);
}

INLINE vfloat scout(PASS_SPACE const vx_layer *layer, const brick *voxels, const walk *way, course plan,
                    vfloat best)
{
    const vfloat stride = vdivide(SCOUTING_STRIDE, way->speed);
    vfloat t = plan.here.enter + 0.5f * vmin(stride, plan.here.exit - plan.here.enter);
    for (vmask live = plan.ready; vany(live); t = advance_past(t, t + stride), live &= t < plan.here.exit) {
        const vfloat value =
            SIGN * sample_value(voxels, layer->interpolation, along(way->origin, way->direction, t));
        best = live & (value > best) ? value : best;
    }
    return best;
}

INLINE void seek_extreme(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way,
                         course plan, progress *state)
{
    const brick voxels = {buffers.voxels, layer->brick};
    vfloat best = state->color.v[1] > 0.0f ? SIGN * state->color.v[0] : (vfloat)-INFINITY;
    if (!IS_CUBIC)
        best = scout(layer, &voxels, way, plan, best);
    vfloat t = plan.ready ? plan.here.enter : (vfloat)0.0f;
    for (vmask live = plan.ready; vany(live); live &= t < plan.here.exit) {
        const spot here = find_spot(way, t);
        const vmask block_may_win = live & (block_ceiling(&voxels.shape, buffers.cells, way, here) > best);
        vmask may_win = NO_LANES;
        if (vany(block_may_win))
            may_win = block_may_win &
                      (ceiling_of(&voxels.shape, buffers.cells, cell_index(way, &voxels.shape, here),
                                  voxels.shape.cell_plane) > best);
        vfloat end;
        profile shape = take_step(layer, buffers, way, here, t, plan.here.exit, may_win,
                                  block_may_win ? (vint)CELL_BITS : (vint)BLOCK_BITS, 0, may_win, &end);
        if (vany(may_win)) {
            FOR_EACH (i, 4)
                shape.c[i] *= SIGN;
            const vfloat top =
                vmax(shape.c[0], vmax(evaluate(shape, 1.0f), evaluate(shape, find_crest(shape))));
            best = may_win & (top > best) ? top : best;
        }
        t = live ? end : t;
    }
    state->color.v[0] = SIGN * best;
    state->color.v[1] = best > -INFINITY ? (vfloat)1.0f : (vfloat)0.0f;
}

INLINE void integrate(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way, course plan,
                      progress *state)
{
    const float floor = layer->floor - layer->zero;
    vfloat t = plan.ready ? plan.here.enter : (vfloat)0.0f, sum = 0.0f, lost = 0.0f, length = 0.0f;
    for (vmask live = plan.ready; vany(live); live &= t < plan.here.exit) {
        vfloat end;
        profile shape = take_step(layer, buffers, way, find_spot(way, t), t, plan.here.exit, ALL_LANES,
                                  CELL_BITS, 0, live, &end);
        const vmask counts = live & !is_nan(shape.c[0]);
        shape.c[0] -= layer->zero;
        /* Simpson's rule is exact for a cubic. Kahan's sum keeps long rays exact too. */
        const vfloat mean = (vmax(shape.c[0], floor) + 4.0f * vmax(evaluate(shape, 0.5f), floor) +
                             vmax(evaluate(shape, 1.0f), floor)) *
                            (1.0f / 6);
        const vfloat term = (counts ? mean * (end - t) : (vfloat)0.0f) - lost, total = sum + term;
        lost = (total - sum) - term;
        sum = total;
        length += counts ? end - t : (vfloat)0.0f;
        t = live ? end : t;
    }
    state->color.v[0] += sum;
    state->color.v[1] += length;
}

/* A slice is the value where each ray starts. Neighbouring bricks agree on a shared face. */
INLINE vmask take_slice(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way,
                        progress *state)
{
    vmask inside = ALL_LANES;
    FOR_AXES (i)
        inside &= (way->origin.v[i] >= fmax(-0.5001f, layer->region_low[i] - 0.01f)) &
                  (way->origin.v[i] <= fmin(layer->size[i] - 0.4999f, layer->region_high[i] + 0.01f));
    const brick voxels = {buffers.voxels, layer->brick};
    const vfloat value = sample_value(&voxels, layer->interpolation, way->origin);
    inside &= !is_nan(value);
    state->color.v[0] = value;
    state->color.v[1] = inside ? (vfloat)1.0f : (vfloat)0.0f;
    return inside;
}

__kernel void project(SCENE_PARAMETERS, __global uchar *unused)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_pass *pass = &world->pass;
    FOR_PACKETS (pass->rays, tile_counter, x, y) {
        const packet rays = load_packet(&pass->rays, source, x, y);
        progress state = load_progress(states, pass->rays.fresh, &rays);
        walk way;
        course plan = plan_course(world, &rays, &state, VX_FAR, &way);
#if VX_MODE == VX_MODE_SLICE
        plan.ready = take_slice(world->layers, buffers[0], &way, &state);
#elif SEEKS_EXTREME
        seek_extreme(world->layers, buffers[0], &way, plan, &state);
#else
        integrate(world->layers, buffers[0], &way, plan, &state);
#endif
        store_progress(states, &rays, pass->rays.fresh ? ALL_LANES : plan.ready, state);
    }
}
