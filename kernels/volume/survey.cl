/* Asks which rays have work, from geometry and saved state alone. No voxel needs to be loaded. */
#include "volume/scene.h"

/* Sets answers[query.slot] if any ray would gain from this region. */
__kernel void find_work(SCENE_PARAMETERS, __global int *answers, vx_query query)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_rays *set = &world->pass.rays;
    FOR_PACKETS (*set, tile_counter, x, y) {
        const packet rays = load_packet(set, source, x, y);
        const progress state = load_progress(states, set->fresh, &rays);
        walk walks[VX_SLOTS];
        const course plan = plan_course(world, &rays, &state, load_stop(fragments, &rays), walks);
        const vmask has_better = (state.color.v[1] > 0.0f) & (query.sign * state.color.v[0] > query.ceiling);
        if (vany(plan.ready & !has_better)) {
            atomic_or(answers + query.slot, 1);
            return;
        }
    }
}

/* Lists the rays that are neither opaque nor past the layers. counts[0] is how many, and counts[1] how many
 * of them may take more steps in this call. With `restart`, every ray's steps count from 0 again. */
__kernel void list_live_rays(SCENE_PARAMETERS, __global int *restrict counts,
                             __global int *restrict live_list, int restart)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_rays *set = &world->pass.rays;
    FOR_PACKETS (*set, tile_counter, x, y) {
        const packet rays = load_packet(set, source, x, y);
        const progress state = load_progress(states, false, &rays);
        walk walks[VX_SLOTS];
        const course plan = plan_course(world, &rays, &state, VX_FAR, walks);
        const vmask live = rays.valid & (vmax(state.t, plan.whole.enter) < plan.whole.exit) &
                           (state.transmittance >= VX_OPAQUE);

        int items[VX_LANES], count = 0, unfinished = 0;
        for (int lane = 0; lane < VX_LANES; lane++) {
            if (restart && INT_LANE(rays.valid, lane))
                states[INT_LANE(rays.item, lane)].steps = 0;
            if (INT_LANE(live, lane)) {
                items[count++] = INT_LANE(rays.item, lane);
                unfinished += INT_LANE(state.steps, lane) < world->pass.max_steps;
            }
        }
        const int first = count ? atomic_add(counts, count) : 0;
        for (int i = 0; i < count; i++)
            live_list[first + i] = items[i];
        if (unfinished)
            atomic_add(counts + 1, unfinished);
    }
}
