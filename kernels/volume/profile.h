/* The field along one step of a walk, as a cubic in s from 0 to 1. Between voxel-centre planes it is exact
 * for linear interpolation, so maxima, integrals and crossings need no sampling. */
#include "volume/scene.h"

typedef struct {
    vfloat c[4]; /* NaN in a hole. */
} profile;

INLINE vfloat evaluate(profile p, vfloat s)
{
    return p.c[0] + s * (p.c[1] + s * (p.c[2] + s * p.c[3]));
}

INLINE profile negate_where(vmask mask, profile p)
{
    FOR_EACH (i, 4)
        p.c[i] = mask ? -p.c[i] : p.c[i];
    return p;
}

/* The local maximum, where there is one between 0 and 1; else some point there. */
INLINE vfloat find_crest(profile p)
{
    const vfloat size = vdivide(1.0f, vabs(p.c[1]) + vabs(p.c[2]) + vabs(p.c[3]) + 1e-35f);
    const vfloat a = p.c[1] * size, b = p.c[2] * size, c = p.c[3] * size;
    const vfloat root = vsqrt(vmax(b * b - 3.0f * a * c, 0.0f));
    return vclamp(vdivide(b <= 0.0f ? a : b + root, b <= 0.0f ? root - b : -3.0f * c), 0.0f, 1.0f);
}

/* Blends two polynomials with `terms` coefficients by the fraction f + s * change. */
INLINE profile blend_profiles(profile a, profile b, int terms, vfloat f, vfloat change)
{
    profile result = {{0.0f, 0.0f, 0.0f, 0.0f}};
    FOR_EACH (i, terms) {
        const vfloat difference = b.c[i] - a.c[i];
        result.c[i] = i == 0 ? difference * f + a.c[i] : difference * f + a.c[i] + result.c[i];
        result.c[i + 1] = difference * change;
    }
    return result;
}

/* A step's end is on a plane but for rounding. Putting it there makes it a voxel's own value. */
INLINE vfloat snap(vfloat fraction, float tolerance)
{
    return fraction < tolerance ? (vfloat)0.0f : fraction > 1.0f - tolerance ? (vfloat)1.0f : fraction;
}

INLINE profile trilinear_profile(PASS_SPACE const vx_layer *layer, const brick *voxels, const walk *way,
                                 vfloat t, vfloat end)
{
    const cube around = locate_cube(voxels, along(way->origin, way->direction, 0.5f * (t + end)));
    vfloat corners[8];
    load_corners(voxels, around.voxel, corners);
    const vec3 from = along(way->origin, way->direction, t), to = along(way->origin, way->direction, end);
    profile terms[8];
    FOR_EACH (i, 8)
        terms[i].c[0] = corners[i];
    FOR_AXES (axis) {
        const float tolerance = 0x1p-20f * (layer->size[axis] + 16);
        const vfloat f = snap(from.v[axis] - around.first.v[axis], tolerance);
        const vfloat change = snap(to.v[axis] - around.first.v[axis], tolerance) - f;
        FOR_EACH (i, 4 >> axis)
            terms[i] = blend_profiles(terms[2 * i], terms[2 * i + 1], axis + 1, f, change);
    }
    return terms[0];
}

/* A parabola through three samples of half a voxel's stretch: for cubic interpolation, and beside holes. The
 * outer two stay inside the step, since the field may jump at its ends. */
INLINE profile sampled_profile(PASS_SPACE const vx_layer *layer, const brick *voxels, const walk *way,
                               vfloat t, vfloat end)
{
    vfloat samples[3];
#pragma unroll 1
    for (int i = 0; i < 3; i++)
        samples[i] = sample_value(voxels, layer->interpolation,
                                  along(way->origin, way->direction, lerp(t, end, 0.125f + 0.375f * i)));
    const vfloat slope = (samples[2] - samples[0]) * (4.0f / 3),
                 curve = ((samples[0] - samples[1]) + (samples[2] - samples[1])) * (32.0f / 9);
    return (profile){{samples[1] - 0.5f * slope + 0.25f * curve, slope - curve, curve, 0.0f}};
}

#define IS_NEAREST (VX_INTERPOLATIONS == 1 << VX_NEAREST)
#define IS_CUBIC (VX_INTERPOLATIONS == 1 << VX_CUBIC)

/* Takes the step from t: to the end of the voxel in `fine` lanes, and elsewhere of the box that `bits` and
 * `beyond` give. The profile holds in `wanted` lanes. */
INLINE profile take_step(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way, spot here,
                         vfloat t, vfloat limit, vmask fine, vint bits, vint beyond, vmask wanted,
                         vfloat *end)
{
    const brick voxels = {buffers.voxels, layer->brick};
    vfloat exit = exit_time(
        way, here,
        fine & (IS_NEAREST ? NO_LANES : ALL_LANES) ? (vint)(IS_CUBIC ? HALF_VOXEL_BITS : VOXEL_BITS) : bits,
        beyond, 0);
    if (IS_NEAREST)
        exit = fine ? vmin(exit_time(way, here, VOXEL_BITS, 0, 1), exit) : exit;
    *end = advance_past(t, vmin(exit, limit));

    profile shape = {{NAN, 0.0f, 0.0f, 0.0f}};
    if (!vany(wanted))
        return shape;
    if (IS_NEAREST) {
        shape.c[0] = sample_nearest(&voxels, along(way->origin, way->direction, 0.5f * (t + *end)));
        return shape;
    }
    if (IS_CUBIC)
        return sampled_profile(layer, &voxels, way, t, *end);
    shape = trilinear_profile(layer, &voxels, way, t, *end);
    const vmask beside_hole = wanted & is_nan(shape.c[0]);
    if (MAY_HAVE_HOLES(layer->brick.type) && vany(beside_hole)) {
        *end = beside_hole ? advance_past(t, vmin(exit_time(way, here, HALF_VOXEL_BITS, 0, 0), limit)) : *end;
        const profile sampled = sampled_profile(layer, &voxels, way, t, *end);
        FOR_EACH (i, 4)
            shape.c[i] = beside_hole ? sampled.c[i] : shape.c[i];
    }
    return shape;
}
