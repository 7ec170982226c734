/* Blinn-Phong shading, the same on both sides of a surface, with light from the light volume. */
#include "volume/light_cells.h"
#include "volume/ray.h"

/* How much of the direct and of the ambient light arrives. */
typedef struct {
    vfloat direct, ambient;
} light_levels;

/* A place in the light volume, in cells. What arrives there depends on the surface's normal too. */
typedef struct {
    bool is_full;
    __global const uchar *grid;
    vec3 position;
} daylight;

#define FULL_DAYLIGHT ((daylight){true})

INLINE daylight sample_daylight(PASS_SPACE const vx_light *light, __global const uchar *grid, vec3 point)
{
    return (daylight){false, grid, TRANSFORM_POINT(light->to_grid, point)};
}

/* Byte `kind` of the light volume, which has at least two cells on each axis, at a position in cells. */
INLINE vfloat read_light(PASS_SPACE const vx_light *light, __global const uchar *grid, int kind,
                         vec3 position)
{
    vint low[3];
    vec3 f;
    FOR_AXES (i) {
        const vfloat inside = vclamp(position.v[i], 0.0f, light->grid_size[i] - 1.0f);
        low[i] = imin(to_vint(inside), light->grid_size[i] - 2);
        f.v[i] = inside - to_vfloat(low[i]);
    }
    const uint row = light->grid_size[0], slice = row * light->grid_size[1];
    SPILL(cell, as_vuint(low[0]) + as_vuint(low[1]) * row + as_vuint(low[2]) * slice);
    raw_row pairs[4];
    FOR_EACH (quad, VX_LANES / QUAD) {
        size_t offsets[QUAD];
        find_offsets(&cell, quad, 2, offsets);
        FOR_EACH (i, 4)
            fetch_quad(&pairs[i], 1, quad, grid + 2 * (size_t)(i % 2 * row + i / 2 * slice) + kind, offsets);
    }
    vfloat rows[4];
    FOR_EACH (i, 4) {
#if VX_LANES > 1
        vint pair;
        unpack_words(&pairs[i], 1, &pair);
        rows[i] = lerp(to_vfloat(pair & 0xFF), to_vfloat(pair >> 16 & 0xFF), f.v[0]);
#else
        rows[i] = lerp(pairs[i][0], pairs[i][2], f.v[0]);
#endif
    }
    return lerp(lerp(rows[0], rows[1], f.v[1]), lerp(rows[2], rows[3], f.v[1]), f.v[2]) * (1.0f / 255);
}

/* In cells. Nearer to a surface than this, the grid holds the surface's shadow on itself. */
#define CLEARANCE 1.5f

/* The light just off a surface, on the side of its normal. With no normal it is that at the place itself. */
INLINE light_levels light_beside(PASS_SPACE const vx_light *light, daylight sky, vec3 normal)
{
    vec3 outwards;
    FOR_AXES (i) {
        PASS_SPACE const float *row = light->to_grid[i];
        outwards.v[i] =
            ROW_TIMES(row, normal) * native_rsqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
    }
    light_levels levels = {1.0f, 1.0f};
    if (light->shadows) {
        /* Where a solid has just turned from the light, a point off it is still lit, so look within. */
        const vfloat turned = ROW_TIMES(light->direction, normal);
        const vfloat lift =
            turned > 0.0f ? vmin(5.0f * turned * turned - 1.25f, CLEARANCE) : (vfloat)CLEARANCE;
        levels.direct = read_light(light, sky.grid, VX_DIRECT, along(sky.position, outwards, lift));
    }
    if (light->occlusion)
        levels.ambient = read_light(light, sky.grid, VX_AMBIENT, along(sky.position, outwards, CLEARANCE));
    return levels;
}

/* `normal` has length 1, or 0 where there is no gradient: that gives full diffuse light and no highlight. */
INLINE vec3 reflect_light(PASS_SPACE const vx_light *light, vec3 view, vec3 color, vec3 normal,
                          light_levels levels)
{
    const vmask flat = as_vfloat(as_vint(normal.v[0]) | as_vint(normal.v[1]) | as_vint(normal.v[2])) == 0.0f;
    vfloat to_light = dot3(normal, view), to_halfway = to_light; /* Cosines, whose signs do not matter. */
    if (light->directional) {
        const vec3 halfway = along(view, SPLAT3(light->direction), 1.0f);
        to_light = ROW_TIMES(light->direction, normal);
        to_halfway = vsaturate(vabs(to_halfway + to_light) * vrsqrt(vmax(dot3(halfway, halfway), 1e-12f)));
    }
    const vfloat facing = flat ? (vfloat)1.0f : vabs(to_light);
    const vfloat gloss = light->specular * vpow(vabs(to_halfway), light->shininess);
    const vfloat gain = light->ambient * levels.ambient + light->diffuse * levels.direct * facing;
    const vfloat highlight = flat ? (vfloat)0.0f : gloss * levels.direct;
    FOR_AXES (i)
        color.v[i] = color.v[i] * gain + highlight;
    return color;
}

/* The light on the side of a surface that the eye sees. */
INLINE light_levels light_seen(PASS_SPACE const vx_light *light, vec3 view, vec3 normal, daylight sky)
{
    if (sky.is_full)
        return (light_levels){1.0f, 1.0f};
    const vmask faces_away = dot3(view, normal) > 0.0f;
    return light_beside(light, sky, scale3(normal, faces_away ? (vfloat)-1.0f : (vfloat)1.0f));
}

/* Takes a gradient in index space to a unit normal in scene space, and gives its length there. */
INLINE vec3 to_normal(PASS_SPACE const vx_layer *layer, vec3 gradient, bool any_magnitude, vfloat *length)
{
    vfloat size = 1.0f;
    if (any_magnitude) { /* Squares of floats may overflow or vanish. */
        size = vmax(vmax(vabs(gradient.v[0]), vabs(gradient.v[1])), vmax(vabs(gradient.v[2]), 1e-35f));
        gradient = scale3(gradient, vdivide(1.0f, size));
    }
    vec3 normal;
    FOR_AXES (i)
        normal.v[i] = layer->to_index[0][i] * gradient.v[0] + layer->to_index[1][i] * gradient.v[1] +
                      layer->to_index[2][i] * gradient.v[2];
    const vfloat square = dot3(normal, normal), inverse = vrsqrt(vmax(square, 1e-30f));
    *length = square * inverse * size;
    return scale3(normal, inverse);
}
