/* Lights the fragments of meshes and spheres, and blends translucent ones into their rays. VX_LANES is 1. */
#include "volume/shade.h"
#include "volume/surface_layout.h"

/* What the volumes leave of the light at a point, which may lie outside the light volume. */
INLINE light_levels light_past_volumes(const vx_light *light, __global const uchar *grid, vec3 point,
                                       vec3 normal)
{
    const vec3 position = TRANSFORM_POINT(light->to_grid, point);
    const vec3 to_light = scale3(TRANSFORM_VECTOR(light->to_grid, SPLAT3(light->direction)), -1.0f);
    interval within = {0.0f, VX_FAR};
    float away = 0.0f, extent = 0.0f; /* Both squared, in cells. */
    FOR_AXES (i) {
        const float last = light->grid_size[i] - 1.0f, at = position.v[i];
        const float speed = fabs(to_light.v[i]) > 1e-10f ? to_light.v[i] : 1e-10f;
        within.enter = fmax(within.enter, fmin(-at / speed, (last - at) / speed));
        within.exit = fmin(within.exit, fmax(-at / speed, (last - at) / speed));
        const float beyond = at - clamp(at, 0.0f, last);
        away += beyond * beyond, extent += last * last;
    }
    if (away == 0.0f)
        return light_beside(light, grid, position, normal);

    light_levels levels = FULL_LIGHT;
    if (light->shadows && within.enter <= within.exit)
        levels.of[VX_DIRECT] = read_light(light, grid, VX_DIRECT, along(position, to_light, within.enter));
    if (light->occlusion)
        levels.of[VX_AMBIENT] =
            lerp(1.0f, read_light(light, grid, VX_AMBIENT, position), extent / (extent + 64.0f * away));
    return levels;
}

/* `grid` holds the shadows of the volumes alone, or is null. */
__kernel void light_fragments(vx_rays set, vx_round peel, vx_light light, __global const uchar *restrict grid,
                              __global const vx_surfel *restrict surfels,
                              __global vx_fragment *restrict fragments)
{
    FOR_PACKETS (set, 0, x, y) {
        const packet line = load_packet(&set, (ray_source){0, 0}, x, y);
        __global vx_fragment *fragment = fragments + line.item;
        if (!IS_OF_ROUND(*fragment, peel))
            return;
        const vx_surfel spot = surfels[line.item];
        light_levels levels = FULL_LIGHT;
        if (grid)
            levels = light_past_volumes(&light, grid, SPLAT3(spot.start), SPLAT3(spot.normal));
        levels.of[VX_DIRECT] *= spot.direct;
        levels.of[VX_AMBIENT] *= 1.0f - (float)popcount(spot.blocked) / max(peel.ambient_rays, 1);
        const vec3 color =
            reflect_light(&light, line.direction, SPLAT3(fragment->color), SPLAT3(spot.normal), levels);
        FOR_AXES (i)
            fragment->color[i] = color.v[i];
    }
}

/* For rays that have been marched up to this round's fragments. Where depth is wanted, a fragment that
 * reaches the opacity becomes the ray's `last`. */
__kernel void blend_fragments(vx_rays set, vx_round peel, int finds_depth,
                              __global const vx_fragment *restrict fragments,
                              __global vx_fragment *restrict last, __global vx_ray_state *restrict states)
{
    FOR_PACKETS (set, 0, x, y) {
        const int item = (y - set.first_row) * set.width + x;
        vx_fragment fragment = fragments[item];
        __global vx_ray_state *state = states + item;
        if (!IS_OF_ROUND(fragment, peel) || state->transmittance < peel.stop_transmittance)
            return;
        const float weight = state->transmittance * fragment.opacity;
        if (finds_depth && state->transmittance - weight <= peel.stop_transmittance + 1e-7f) {
            fragment.opacity = 1.0f;
            last[item] = fragment;
            return;
        }
        FOR_AXES (i)
            state->color[i] += weight * fragment.color[i];
        state->transmittance -= weight;
    }
}
