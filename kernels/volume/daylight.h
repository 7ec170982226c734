/* Reads the light volume: how much light the volumes let through to a place. */
#include "volume/light_cells.h"
#include "volume/ray.h"

/* How much light arrives, by its kind: VX_DIRECT or VX_AMBIENT. */
typedef struct {
    vfloat of[2];
} light_levels;

#define FULL_LIGHT ((light_levels){{1.0f, 1.0f}})

/* What the stages of reading the light volume hand on. */
typedef struct {
    vec3 fraction;
    lane_indices cell;
    raw_row pairs[4];
} light_probe;

/* The light volume has at least two cells on each axis. `position` counts them. */
INLINE void locate_light(PASS_SPACE const vx_light *light, vec3 position, light_probe *probe)
{
    vuint low[3];
    FOR_AXES (i)
        low[i] = as_vuint(split_position(position.v[i], 0, light->grid_size[i] - 2, 0.0f,
                                         light->grid_size[i] - 1.0f, &probe->fraction.v[i]));
    probe->cell.lanes = low[0] + (low[1] + low[2] * (uint)light->grid_size[1]) * (uint)light->grid_size[0];
}

/* `kind` is a cell's byte: VX_DIRECT or VX_AMBIENT. */
INLINE void fetch_light(PASS_SPACE const vx_light *light, __global const uchar *grid, int kind,
                        light_probe *probe)
{
    const uint row = light->grid_size[0];
    fetch_cube(grid + kind, &probe->cell, row, row * light->grid_size[1], 2, 1, 0, probe->pairs);
}

INLINE vfloat blend_light(const light_probe *probe)
{
    const vec3 f = probe->fraction;
    vfloat rows[4];
    float scale = 1.0f / 255;
    FOR_EACH (i, 4) {
#if VX_LANES > 1
        vint pair;
        unpack_words(&probe->pairs[i], 1, &pair);
        rows[i] = lerp(to_vfloat(pair & 0xFF), to_vfloat(pair >> 16 & 0xFF), f.v[0]);
#elif defined(VX_NVIDIA)
        rows[i] = lerp_tiny(as_float((uint)probe->pairs[i][0]), as_float((uint)probe->pairs[i][2]), f.v[0]);
        scale = TINY_SCALE / 255;
#else
        rows[i] = lerp(probe->pairs[i][0], probe->pairs[i][2], f.v[0]);
#endif
    }
    return lerp(lerp(rows[0], rows[1], f.v[1]), lerp(rows[2], rows[3], f.v[1]), f.v[2]) * scale;
}

INLINE vfloat read_light(PASS_SPACE const vx_light *light, __global const uchar *grid, int kind,
                         vec3 position)
{
    light_probe probe;
    locate_light(light, position, &probe);
    fetch_light(light, grid, kind, &probe);
    return blend_light(&probe);
}

/* In cells. Nearer to a surface than this, the grid holds the surface's shadow on itself. */
#define CLEARANCE 1.5f
#define USES_LIGHT(light, kind) ((kind) == VX_DIRECT ? (light)->shadows : (light)->occlusion)

/* Where to read the light just off a surface, on the side of its normal. With no normal it is the place
 * itself. */
INLINE vec3 place_beside(PASS_SPACE const vx_light *light, int kind, vec3 position, vec3 normal)
{
    vfloat lift = CLEARANCE;
    if (kind == VX_DIRECT) {
        /* Where a solid has just turned from the light, a point off it is still lit, so look within. */
        const vfloat turned = ROW_TIMES(light->direction, normal);
        lift = turned > 0.0f ? vmin(5.0f * turned * turned - 1.25f, lift) : lift;
    }
    return along(position, TRANSFORM_VECTOR(light->grid_axes, normal), lift);
}

INLINE light_levels light_beside(PASS_SPACE const vx_light *light, __global const uchar *grid, vec3 position,
                                 vec3 normal)
{
    light_levels levels = FULL_LIGHT;
    FOR_EACH (kind, 2)
        if (USES_LIGHT(light, kind))
            levels.of[kind] = read_light(light, grid, kind, place_beside(light, kind, position, normal));
    return levels;
}

INLINE vec3 facing_eye(vec3 view, vec3 normal)
{
    const vmask faces_away = dot3(view, normal) > 0.0f;
    FOR_AXES (i)
        normal.v[i] = faces_away ? -normal.v[i] : normal.v[i];
    return normal;
}
