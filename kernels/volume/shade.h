/* Blinn-Phong shading, the same on both sides of a surface, with light from the light volume. */
#include "volume/ray.h"

/* What shading needs of a ray, worked out once. */
typedef struct {
    vec3 to_light, halfway;
} viewpoint;

INLINE viewpoint begin_shading(PASS_SPACE const vx_light *light, vec3 view)
{
    viewpoint eye = {view, view}; /* Signs do not matter. */
    if (light->directional) {
        eye.to_light = SPLAT3(light->direction);
        eye.halfway = along(view, eye.to_light, 1.0f);
        eye.halfway = scale3(eye.halfway, vrsqrt(vmax(dot3(eye.halfway, eye.halfway), 1e-12f)));
    }
    return eye;
}

/* How much of the direct and of the ambient light arrives. */
typedef struct {
    vfloat direct, ambient;
} daylight;

#define FULL_DAYLIGHT ((daylight){1.0f, 1.0f})

/* The light volume has two bytes in each cell, direct then ambient, and at least two cells on each axis. */
INLINE daylight sample_daylight(PASS_SPACE const vx_light *light, __global const uchar *grid, vec3 point)
{
    const vec3 position = TRANSFORM_POINT(light->to_grid, point);
    vint low[3];
    vec3 f;
    FOR_AXES (i) {
        const vfloat inside = vclamp(position.v[i], 0.0f, light->grid_size[i] - 1.0f);
        low[i] = imin(to_vint(inside), light->grid_size[i] - 2);
        f.v[i] = inside - to_vfloat(low[i]);
    }
    const int row = light->grid_size[0], slice = row * light->grid_size[1];
    const vuint index = as_vuint(low[0] + low[1] * row + low[2] * slice);
    vfloat rows[2][4];
    FOR_EACH (i, 4) {
        __global const ushort *cells = (__global const ushort *)grid + i % 2 * row + i / 2 * slice;
#if VX_LANES > 1
        vint pair;
        gather_words(cells, index, 2, 1, &pair);
#else
        const vint pair = cells[index] | (uint)cells[index + 1] << 16;
#endif
        FOR_EACH (kind, 2)
            rows[kind][i] =
                lerp(to_vfloat(pair >> 8 * kind & 0xFF), to_vfloat(pair >> 8 * kind + 16 & 0xFF), f.v[0]);
    }
    vfloat level[2];
    FOR_EACH (kind, 2)
        level[kind] = lerp(lerp(rows[kind][0], rows[kind][1], f.v[1]),
                           lerp(rows[kind][2], rows[kind][3], f.v[1]), f.v[2]) *
                      (1.0f / 255);
    return (daylight){level[0], level[1]};
}

/* `normal` has length 1, or 0 where there is no gradient: that gives full diffuse light and no highlight. */
INLINE vec3 shade(PASS_SPACE const vx_light *light, const viewpoint *eye, vec3 color, vec3 normal,
                  daylight sky)
{
    const vmask flat = dot3(normal, normal) == 0.0f;
    const vfloat facing = flat ? (vfloat)1.0f : vabs(dot3(normal, eye->to_light));
    const vfloat gloss = light->specular * vpow(vabs(dot3(normal, eye->halfway)), light->shininess);
    const vfloat gain = light->ambient * sky.ambient + light->diffuse * sky.direct * facing;
    const vfloat highlight = flat ? (vfloat)0.0f : gloss * sky.direct;
    FOR_AXES (i)
        color.v[i] = color.v[i] * gain + highlight;
    return color;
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
