/* The marcher: the emission-absorption integral through all layers at once, from and to saved ray state.
 *
 * VX_LIT shades, VX_SHADOWS reads the light volume, and VX_DEPTH stops where an opacity is reached. */
#include "volume/glints.h"
#include "volume/pixel.h"

/* A packet on its way. `fronts` holds each layer's value at t, or NaN where it has not been sampled. */
typedef struct {
    PASS_SPACE const scene *world;
    const layer_buffers *buffers;
    const walk *walks;
    vfloat t, exit;
    vmask live;
    demand cells[VX_SLOTS];
    vfloat fronts[VX_SLOTS];
    int leads[VX_SLOTS];
} flight;

/* Gives what lies ahead of each ray, and moves those in empty space over it. */
INLINE stretch look_ahead(flight *rays)
{
    stretch ahead = {rays->exit, rays->exit, 0.0f, NO_LANES};
    FOR_LAYERS (rays->world, i) {
        rays->cells[i] =
            survey_layer(&rays->world->layers[i], rays->buffers[i].cells, &rays->walks[i], rays->t, &ahead);
        rays->cells[i].active &= rays->live;
    }
    ahead.active &= rays->live;
    const vmask crossing = rays->live & !ahead.active;
    rays->t = crossing ? advance_past(rays->t, ahead.reach) : rays->t;
    FOR_LAYERS (rays->world, i)
        rays->fronts[i] = crossing ? (vfloat)NAN : rays->fronts[i];
    return ahead;
}

/* Samples one layer for the step from t to `end`. `value` is what was sampled. */
INLINE deposit cross_layer(flight *rays, int index, vfloat end, vfloat depth_left, vfloat *value)
{
    PASS_SPACE const vx_layer *layer = &rays->world->layers[index];
    const walk *way = &rays->walks[index];
    const brick voxels = {rays->buffers[index].voxels, layer->brick, rays->leads[index]};
    const demand cell = rays->cells[index];
    const vfloat step = end - rays->t, front = rays->fronts[index];
    *value =
        sample_value(&voxels, layer->interpolation,
                     along(way->origin, way->direction, HAS_TWO_ENDS(cell) ? end : rays->t + 0.5f * step));
    rays->fronts[index] = HAS_TWO_ENDS(cell) ? *value : (vfloat)NAN;
    deposit part = classify_step(layer, rays->buffers[index].transfer, cell, front, *value, step, depth_left);
    if (VX_GRADIENT_OPACITY && layer->gradient_points > 0 && vany(part.depth > 0.0f)) {
        vfloat magnitude;
        normal_at(layer, &voxels, along(way->origin, way->direction, part.place * step + rays->t), *value,
                  &magnitude);
        part.depth = weaken(part.depth, gradient_gain(layer, magnitude), step * layer->slabs_per_unit);
    }
    return part;
}

/* Takes one step in the lanes that are in matter. Lit colours go to `queues`, and others to the state. */
INLINE void take_step(flight *rays, const stretch *ahead, vmask *primed, progress *state, glints *queues)
{
    PASS_SPACE const vx_pass *pass = &rays->world->pass;
    /* A ray that lacks a value at t takes a step of no length to sample it. */
    vmask lacks_front = NO_LANES;
    FOR_LAYERS (rays->world, i)
        lacks_front |= HAS_TWO_ENDS(rays->cells[i]) & is_nan(rays->fronts[i]);
    *primed = lacks_front & !*primed;
    const vmask moves = ahead->active & !*primed;
    const vfloat t = rays->t, end = moves ? end_of_step(ahead, t) : t;
    const vfloat depth_left = VX_DEPTH ? vlog(state->transmittance / pass->stop_transmittance) : (vfloat)0.0f;

    deposit parts[VX_SLOTS];
    vfloat values[VX_SLOTS], depth = 0.0f, strongest = 0.0f;
    FOR_LAYERS (rays->world, i) {
        if (VX_SLOTS == 1 || vany(rays->cells[i].active))
            parts[i] = cross_layer(rays, i, end, depth_left, &values[i]);
        else
            parts[i].depth = 0.0f, rays->fronts[i] = NAN;
        depth = VX_SLOTS == 1 ? parts[i].depth : depth + parts[i].depth;
        strongest = vmax(parts[i].depth, strongest);
    }
    rays->t = end;
    state->steps += moves ? (vint)1 : (vint)0;
    if (!vany(depth > 0.0f))
        return;

    const vfloat absorption = state->transmittance * absorbed(depth);
    state->transmittance -= absorption;
    const vfloat weight_per_depth = vdivide(absorption, vmax(pass->add_colors ? strongest : depth, 1e-30f));
    FOR_LAYERS (rays->world, i) {
        const vmask absorbs = parts[i].depth > 0.0f;
        if (VX_SLOTS > 1 && !vany(absorbs))
            continue;
        const vfloat weight = VX_SLOTS == 1 ? absorption : weight_per_depth * parts[i].depth;
        if (VX_LIT) {
            queue_glints(&queues[i], absorbs, parts[i].color, weight, lerp(t, end, parts[i].place),
                         values[i]);
        } else if (VX_DEPTH) {
            const vmask stops =
                absorbs & (parts[i].depth == strongest) & (state->transmittance < pass->stop_transmittance);
            rays->t =
                stops ? lerp(t, end, strongest < depth ? absorption_share(depth, depth_left) : parts[i].place)
                      : rays->t;
            state->layer = stops ? (vint)(pass->first_layer + i) : state->layer;
        } else {
            state->color = along(state->color, parts[i].color, weight);
        }
    }
}

INLINE void march_packet(PASS_SPACE const scene *world, const layer_buffers *buffers,
                         __global const uchar *light_grid, const packet *set, const walk *walks, course plan,
                         progress *state)
{
    PASS_SPACE const vx_pass *pass = &world->pass;
    flight rays;
    rays.world = world, rays.buffers = buffers, rays.walks = walks;
    rays.t = plan.ready ? plan.here.enter : (vfloat)0.0f, rays.exit = plan.here.exit, rays.live = plan.ready;
    glints queues[VX_SLOTS];
    FOR_LAYERS (world, i) {
        rays.fronts[i] = NAN;
        rays.leads[i] = lead_of(&world->layers[i], &walks[i]);
        queues[i].count = 0;
    }
    shader painter = {&pass->light, light_grid, set, begin_shading(&pass->light, set->direction)};
    FOR_AXES (i)
        store_lanes(state->color.v[i], painter.sums[i]);

    vmask primed = NO_LANES;
    for (bool is_last = false; !is_last;) {
        const stretch ahead = look_ahead(&rays);
        if (vany(ahead.active))
            take_step(&rays, &ahead, &primed, state, queues);
        rays.live &= (rays.t < rays.exit) & (state->transmittance >= pass->stop_transmittance) &
                     (state->steps < pass->max_steps);
        is_last = !vany(rays.live);
#if VX_LIT
        FOR_LAYERS (world, i) {
            while (queues[i].count >= (is_last ? 1 : VX_LANES))
                shade_glints(&queues[i], &painter, &world->layers[i], buffers[i].voxels, &walks[i]);
        }
#endif
    }
    if (VX_LIT)
        FOR_AXES (i)
            state->color.v[i] = load_lanes(painter.sums[i]);
    state->t = plan.ready ? rays.t : state->t;
}

/* Writes `image` if it is given, else `states`. */
__kernel void march(SCENE_PARAMETERS, __global uchar *restrict image)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_pass *pass = &world->pass;
    FOR_PACKETS (pass->rays, tile_counter, x, y) {
        const packet rays = load_packet(&pass->rays, source, x, y);
        progress state = load_progress(states, pass->rays.fresh, &rays);
        walk walks[VX_SLOTS];
        const course plan = plan_course(world, &rays, &state, load_stop(fragments, &rays), walks);
        const bool has_work = vany(plan.ready);
        if (has_work)
            march_packet(world, buffers, light_grid, &rays, walks, plan, &state);
        if (image)
            store_pixels(image, &pass->canvas, rays.item, rays.valid, state.color, state.transmittance);
        else if (has_work || pass->rays.fresh)
            store_progress(states, &rays, pass->rays.fresh ? ALL_LANES : plan.ready, state);
    }
}
