/* The kernels that trace one surface, of either kind. See surface_probe.h. */
#include "volume/light_cells.h"

/* In scene units: well above the rounding of a point along a ray. */
#define SELF_CLEARANCE 0x1p-17f

INLINE float3 nearest_plane_normal(const vx_rays *set, vec3 point)
{
    float3 normal = 0.0f;
    float nearest = VX_FAR;
    for (int i = 0; i < set->clip_count; i++) {
        const float distance = fabs(ROW_TIMES(set->clip[i], point) + set->clip[i][3]);
        if (distance < nearest)
            nearest = distance, normal = vload3(0, set->clip[i]);
    }
    return normal;
}

/* Replaces each ray's fragment by a nearer one of this surface, unlit, and then sets `*any`. Fragments come
 * in the order of t, layer, instance and face, so that those at one depth are each met once. `earlier` holds
 * the last round's, and is null in the first; `states` may be null too. */
kernel void find_fragments(SURFACE_PARAMETERS, vx_surface_look look, vx_rays set, vx_round peel,
                           global const vx_ray_state *restrict states,
                           global const vx_fragment *restrict earlier, global vx_fragment *restrict fragments,
                           global vx_surfel *restrict surfels, global int *any)
{
    const surface shape = MAKE_SURFACE;
    FOR_PACKETS (set, 0, x, y) {
        const packet line = load_packet(&set, (ray_source){0, 0}, x, y);
        mesh_hit previous = {-INFINITY, 0, 0, -1, -1};
        if (earlier) {
            const vx_fragment last = earlier[line.item];
            if (!IS_OF_ROUND(last, peel) || states[line.item].transmittance < peel.stop_transmittance)
                return;
            previous.t = last.t * look.gain, previous.face = last.face;
            previous.instance = last.layer == look.layer  ? last.instance
                                : last.layer < look.layer ? -1
                                                          : INT_MAX;
        }
        const float3 origin = TO_FLOAT3(line.origin), direction = TO_FLOAT3(line.direction);
        const float limit = fragments[line.item].t;
        const mesh_ray ray = probe(&look, &set, origin, direction, limit);
        contact found = {.color = vload3(0, look.color)};
        if (!ray.valid || !find_contact(&shape, ray, previous, &found))
            return;
        const float unit = as_float(0x7F000000 - as_int(look.gain)); /* Exactly 1 / gain. */
        const float t = found.t * unit;
        if (!(t < limit))
            return;

        const float3 point = origin + t * direction;
        if (found.is_cut)
            found.normal = found.flat_normal = -nearest_plane_normal(&set, TO_VEC3(point));
        const float3 start = point + found.lift * unit + found.flat_normal * (SELF_CLEARANCE * fmax(t, 1.0f));
        fragments[line.item] = (vx_fragment){{found.color.x, found.color.y, found.color.z},
                                             look.opacity,
                                             t,
                                             look.layer,
                                             found.face,
                                             found.instance};
        surfels[line.item] = (vx_surfel){
            {found.normal.x, found.normal.y, found.normal.z}, 1.0f, {start.x, start.y, start.z}, 0};
        if (any)
            *any = 1; /* Every writer agrees. */
    }
}

INLINE float fraction(float value)
{
    return value - (int)value;
}

/* Ray `number` of `count`, on a spiral over the hemisphere that is denser where light counts more. Pixels
 * take turns and offsets from an evenly spread sequence, which leaves a fine grain and no bands. */
INLINE float3 ambient_direction(float3 normal, int number, int count, int x, int y)
{
    const float turn = (x * 3242174889u + y * 2447445414u) * 0x1p-32f;
    const float square = (number + (x * 2447445414u + y * 1779033704u) * 0x1p-32f) / (count + 0.01f);
    const float angle = 2 * M_PI_F * fraction(turn + number * 0.618034f);
    const float3 side = normalize(fabs(normal.z) < 0.9f ? (float3)(-normal.y, normal.x, 0)
                                                        : (float3)(0, -normal.z, normal.y));
    return sqrt(square) * (native_cos(angle) * side + native_sin(angle) * cross(normal, side)) +
           sqrt(1.0f - square) * normal;
}

/* Takes from this round's fragments the light that this surface stops. */
kernel void shadow_fragments(SURFACE_PARAMETERS, vx_surface_look look, vx_rays set, vx_round peel,
                             vx_light light, global const vx_fragment *restrict fragments,
                             global vx_surfel *restrict surfels)
{
    const surface shape = MAKE_SURFACE;
    FOR_PACKETS (set, 0, x, y) {
        const int item = (y - set.first_row) * set.width + x;
        if (!IS_OF_ROUND(fragments[item], peel))
            return;
        vx_surfel spot = surfels[item];
        const float3 normal = vload3(0, spot.normal), to_light = -vload3(0, light.direction);
        if (light.shadows && !peel.translucent && dot(normal, to_light) <= 0.0f)
            spot.direct = 0.0f;
        /* Ray -1 goes to the light. */
        for (int i = light.shadows && spot.direct > 0.0f ? -1 : 0; i < peel.ambient_rays; i++) {
            if (i >= 0 && (spot.blocked >> i & 1))
                continue;
            const mesh_ray ray =
                probe(&look, &set, vload3(0, spot.start),
                      i < 0 ? to_light : ambient_direction(normal, i, peel.ambient_rays, x, y),
                      i < 0 ? VX_FAR : peel.ambient_reach);
            const float passed = ray.valid ? passed_light(&shape, ray, look.opacity) : 1.0f;
            if (i < 0)
                spot.direct *= passed;
            else if (passed <= fraction((i + look.layer) * 0.754878f + (x + 3 * y) % 8 * 0.125f))
                spot.blocked |= 1u << i;
        }
        surfels[item] = spot;
    }
}

/* Multiplies each cell by the share of the direct light that this surface lets through. */
kernel void shadow_cells(SURFACE_PARAMETERS, vx_surface_look look, vx_rays set, vx_light light,
                         vx_light_cells cells, global float *restrict passed)
{
    const surface shape = MAKE_SURFACE;
    FOR_CELLS (cells, 1, x, y, z) {
        const vec3 place = {{x, y, z}}, point = TRANSFORM_POINT(cells.to_scene, place);
        const mesh_ray ray = probe(&look, &set, TO_FLOAT3(point), -vload3(0, light.direction), VX_FAR);
        global float *cell = passed + CELL_INDEX(cells, x, y, z);
        if (ray.valid && *cell > 0.0f)
            *cell *= passed_light(&shape, ray, look.opacity);
    }
}
