/* Blinn-Phong shading, the same on both sides of a surface. */
#include "volume/daylight.h"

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
    const vfloat gain =
        light->ambient * levels.of[VX_AMBIENT] + light->diffuse * levels.of[VX_DIRECT] * facing;
    const vfloat highlight = flat ? (vfloat)0.0f : gloss * levels.of[VX_DIRECT];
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
