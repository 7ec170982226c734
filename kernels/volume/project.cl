/* Projections of one layer, walked voxel by voxel. A ray's state keeps the extreme or the integral in
 * color[0], counted from layer->zero for integrals, and the length that was not a hole in color[1]. */
#include "volume/extreme.h"
#include "volume/paint.h"
#include "volume/pixel.h"

#define SEEKS_EXTREME (VX_MODE == VX_MODE_MAX || VX_MODE == VX_MODE_MIN)

INLINE void integrate(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way, course plan,
                      progress *state)
{
    const brick voxels = {buffers.voxels, layer->brick, lead_of(layer, way)};
    const float floor = layer->floor - layer->zero;
    const vfloat exit = plan.ready ? plan.here.exit : (vfloat)0.0f;
    vfloat t = plan.ready ? plan.here.enter : (vfloat)0.0f, sum = 0.0f, lost = 0.0f, length = 0.0f;
    while (vany(t < exit)) {
        leg steps[LEGS];
        FOR_LEGS (i, LEGS) {
            steps[i].t = t;
            steps[i].end = t = t < exit ? end_of_leg(way, find_spot(way, t), t, exit, ALL_LANES, 0) : t;
        }
        load_legs(&voxels, way, steps, LEGS);
        FOR_LEGS (i, LEGS) {
            vfloat end;
            do {
                const vmask live = steps[i].t < steps[i].end;
                profile shape = profile_of(layer, &voxels, way, &steps[i], live, &end);
                const vmask counts = live & !is_nan(shape.c[0]);
                shape.c[0] -= layer->zero;
                /* Simpson's rule is exact for a cubic. Kahan's sum keeps long rays exact too. */
                const vfloat mean = (vmax(shape.c[0], floor) + 4.0f * vmax(evaluate(shape, 0.5f), floor) +
                                     vmax(evaluate(shape, 1.0f), floor)) *
                                    (1.0f / 6);
                const vfloat term = (counts ? mean * (end - steps[i].t) : (vfloat)0.0f) - lost,
                             total = sum + term;
                lost = (total - sum) - term;
                sum = total;
                length += counts ? end - steps[i].t : (vfloat)0.0f;
            } while (shorten_leg(&voxels, &steps[i], end));
        }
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

/* Writes `image` if it is given, else `states`. */
__kernel void project(SCENE_PARAMETERS, __global uchar *restrict image)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_pass *pass = &world->pass;
    DECLARE_TRAY(tray);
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
        if (image) {
            const transfer function = {buffers[0].transfer, world->layers->transfer};
            const material paint = paint_of(
                &function, projected_value(VX_MODE == VX_MODE_SUM, world->layers->zero, state.color));
            store_pixels(image, &pass->canvas, &pass->rays, tray, rays.item, rays.valid,
                         scale3(paint.color, paint.extinction), 1.0f - paint.extinction);
        } else {
            store_progress(states, &rays, pass->rays.fresh ? ALL_LANES : plan.ready, state);
        }
    }
}
