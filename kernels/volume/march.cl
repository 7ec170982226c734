/* The marcher: the emission-absorption integral through all layers at once, from and to saved ray state.
 *
 * VX_LIT shades, VX_SHADOWS reads the light volume, and VX_DEPTH stops where an opacity is reached. */
#include "volume/glints.h"
#include "volume/pixel.h"

/* What a packet samples with. `fronts` holds each layer's last sample. */
typedef struct {
    PASS_SPACE const scene *world;
    const layer_buffers *buffers;
    const walk *walks;
    vfloat fronts[VX_SLOTS];
    int leads[VX_SLOTS];
} probe;

/* Samples one layer along a step. `value` is what was sampled. */
INLINE deposit cross_layer(probe *rays, int index, const stride *step, demand cell, vfloat depth_left,
                           vfloat *value)
{
    PASS_SPACE const vx_layer *layer = &rays->world->layers[index];
    const walk *way = WALK_OF(rays->walks, index);
    const brick voxels = {rays->buffers[index].voxels, layer->brick, rays->leads[index]};
    const vfloat length = step->end - step->t, front = rays->fronts[index];
    *value = sample_value(
        &voxels, layer->interpolation,
        along(way->origin, way->direction, HAS_TWO_ENDS(cell) ? step->end : step->t + 0.5f * length));
    rays->fronts[index] = *value;
    deposit part =
        classify_step(layer, rays->buffers[index].transfer, cell, front, *value, length, depth_left);
    if (VX_GRADIENT_OPACITY && layer->gradient_points > 0 && vany(part.depth > 0.0f)) {
        vfloat magnitude;
        normal_at(layer, &voxels, along(way->origin, way->direction, part.place * length + step->t), *value,
                  &magnitude);
        part.depth = weaken(part.depth, gradient_gain(layer, magnitude), length * layer->slabs_per_unit);
    }
    return part;
}

/* Absorbs along a step in the `live` lanes. Lit colours go to `queues`, and others to the state. */
INLINE void take_step(probe *rays, const stride *step, vmask live, progress *state, lane_queue *queues)
{
    PASS_SPACE const vx_pass *pass = &rays->world->pass;
    const vfloat depth_left = VX_DEPTH ? vlog(state->transmittance / pass->stop_transmittance) : (vfloat)0.0f;
    deposit parts[VX_SLOTS];
    vfloat values[VX_SLOTS], depth = 0.0f, strongest = 0.0f;
    FOR_LAYERS (rays->world, i) {
        const demand cell = {step->cells[i].kind, step->cells[i].active & live};
        if (VX_SLOTS == 1 || vany(cell.active))
            parts[i] = cross_layer(rays, i, step, cell, depth_left, &values[i]);
        else
            parts[i].depth = 0.0f;
        depth = VX_SLOTS == 1 ? parts[i].depth : depth + parts[i].depth;
        strongest = vmax(parts[i].depth, strongest);
    }
    state->steps += live & step->in_matter & (step->end > step->t) ? (vint)1 : (vint)0;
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
            queue_glints(&queues[i], absorbs, parts[i].color, weight,
                         lerp(step->t, step->end, parts[i].place), values[i]);
        } else if (VX_DEPTH) {
            const vmask stops =
                absorbs & (parts[i].depth == strongest) & (state->transmittance < pass->stop_transmittance);
            const vfloat place = strongest < depth ? absorption_share(depth, depth_left) : parts[i].place;
            state->t = stops ? lerp(step->t, step->end, place) : state->t;
            state->layer = stops ? (vint)(pass->first_layer + i) : state->layer;
        } else {
            state->color = along(state->color, parts[i].color, weight);
        }
    }
}

/* Stops when no more than `stragglers` rays are left, and gives those. */
INLINE vmask march_packet(PASS_SPACE const scene *world, const layer_buffers *buffers,
                          __global const uchar *light_grid, const packet *set, const walk *walks, course plan,
                          int stragglers, progress *state)
{
    PASS_SPACE const vx_pass *pass = &world->pass;
    probe rays;
    rays.world = world, rays.buffers = buffers, rays.walks = walks;
    lane_queue queues[VX_SLOTS];
    pacer feet;
    feet.t = plan.ready ? plan.here.enter : (vfloat)0.0f,
    feet.exit = plan.ready ? plan.here.exit : (vfloat)0.0f;
    FOR_LAYERS (world, i) {
        rays.fronts[i] = 0.0f;
        rays.leads[i] = lead_of(&world->layers[i], WALK_OF(walks, i));
        feet.has_front[i] = NO_LANES;
        queues[i].count = 0;
    }
    shader painter = {&pass->light, light_grid, set, begin_shading(&pass->light, set->direction)};

    vmask live = plan.ready;
    for (bool is_last = false; !is_last;) {
        stride step;
        plan_stride(world, buffers, walks, state->transmittance, &feet, &step);
        state->t = live ? step.end : state->t;
        if (vany(step.in_matter & live))
            take_step(&rays, &step, live, state, queues);
        live &= (step.end < feet.exit) & (state->transmittance >= pass->stop_transmittance) &
                (state->steps < pass->max_steps);
        is_last = popcount(mask_bits(live)) <= stragglers;
#if VX_LIT
        LOOP_LAYERS (world, i) {
            while (queues[i].count >= (is_last ? 1 : VX_LANES))
                shade_glints(&queues[i], &painter, &world->layers[i], buffers[i].voxels, WALK_OF(walks, i));
        }
#endif
    }
    if (VX_LIT)
        state->color = along(state->color, sums_of(&painter), 1.0f);
    return live;
}

typedef struct {
    PASS_SPACE const scene *world;
    const layer_buffers *buffers;
    ray_source source;
    __global vx_ray_state *states;
    __global const vx_fragment *fragments;
    __global const uchar *light_grid;
    __global uchar *image;
} launch;

/* Marches the rays at (x, y) from `state` if it `resumes` them, else from the launch's states, and writes
 * those that finish. Once no more than `stragglers` are left, they go to `waiting` instead. */
INLINE void march_rays(const launch *job, vint x, vint y, bool resumes, progress state, int stragglers,
                       lane_queue *waiting)
{
    PASS_SPACE const vx_pass *pass = &job->world->pass;
    const packet rays = load_rays(&pass->rays, job->source, x, y);
    if (!resumes)
        state = load_progress(job->states, pass->rays.fresh, &rays);
    walk walks[VX_SLOTS];
    const course plan = plan_course(job->world, &rays, &state, load_stop(job->fragments, &rays), walks);
    vmask unfinished = NO_LANES;
    if (vany(plan.ready))
        unfinished =
            march_packet(job->world, job->buffers, job->light_grid, &rays, walks, plan, stragglers, &state);
    if (VX_LANES > 1 && vany(unfinished)) {
        const vfloat fields[QUEUE_FIELDS] = {as_vfloat(x),     as_vfloat(y),          state.color.v[0],
                                             state.color.v[1], state.color.v[2],      state.transmittance,
                                             state.t,          as_vfloat(state.steps)};
        push_lanes(waiting, unfinished, fields);
    }
    const vmask changed = (pass->rays.fresh ? ALL_LANES : plan.ready) & !unfinished;
    if (job->image)
        store_pixels(job->image, &pass->canvas, rays.item, rays.valid & changed, state.color,
                     state.transmittance);
    else if (vany(changed))
        store_progress(job->states, &rays, changed, state);
}

/* A few long rays would keep a whole packet busy. On a CPU they wait until there are enough for a packet. */
#define STRAGGLERS (VX_LANES * 3 / 8)

/* Writes `image` if it is given, else `states`. */
__kernel void march(SCENE_PARAMETERS, __global uchar *restrict image)
{
    UNPACK_SCENE(world, buffers, source);
    const launch job = {world, buffers, source, states, fragments, light_grid, image};
    PASS_SPACE const vx_rays *set = &world->pass.rays;
#if VX_LANES == 1
    FOR_PACKETS (*set, tile_counter, x, y)
        march_rays(&job, x, y, false, (progress){0}, 0, 0);
#else
    lane_queue waiting;
    waiting.count = 0;
    for (cursor at = start_tile(set, get_global_id(0)); at.y < set->bottom || waiting.count > 0;) {
        const bool is_draining = at.y >= set->bottom, resumes = is_draining || waiting.count >= VX_LANES;
        vint x = PACKET_COLUMNS(at.x), y = PACKET_ROWS(at.y);
        progress saved = {0};
        if (resumes) {
            vfloat fields[QUEUE_FIELDS];
            const vmask filled = pop_lanes(&waiting, fields);
            x = filled ? as_vint(fields[0]) : (vint)set->right, y = as_vint(fields[1]);
            saved =
                (progress){{{fields[2], fields[3], fields[4]}}, fields[5], fields[6], as_vint(fields[7]), 0};
        } else {
            at = next_packet(set, tile_counter, at);
        }
        march_rays(&job, x, y, resumes, saved, is_draining ? 0 : STRAGGLERS, &waiting);
    }
#endif
}
