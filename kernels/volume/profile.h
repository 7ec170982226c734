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

/* A step's way, and the voxels around it. */
typedef struct {
    vfloat t, end;
    vec3 first;
    lane_indices voxel;
    raw_row rows[4];
} leg;

INLINE profile trilinear_profile(PASS_SPACE const vx_layer *layer, const brick *voxels, const walk *way,
                                 const leg *step)
{
    const vfloat t = step->t, end = step->end;
    vfloat corners[8];
    decode_corners(voxels, step->rows, corners);
    const vec3 from = along(way->origin, way->direction, t), to = along(way->origin, way->direction, end);
    profile terms[8];
    FOR_EACH (i, 8)
        terms[i].c[0] = corners[i];
    FOR_AXES (axis) {
        const float tolerance = 0x1p-20f * (layer->size[axis] + 16);
        const vfloat f = snap(from.v[axis] - step->first.v[axis], tolerance);
        const vfloat change = snap(to.v[axis] - step->first.v[axis], tolerance) - f;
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

#define IS_TRILINEAR (!IS_NEAREST && !IS_CUBIC)

/* Where the step from t ends: with the voxel in `fine` lanes, and elsewhere with the cells that `beyond` adds
 * to its own. */
INLINE vfloat end_of_leg(const walk *way, spot here, vfloat t, vfloat limit, vmask fine, vint beyond)
{
    const vint bits = fine & (IS_NEAREST ? NO_LANES : ALL_LANES)
                          ? (vint)(IS_CUBIC ? HALF_VOXEL_BITS : VOXEL_BITS)
                          : (vint)CELL_BITS;
    vfloat exit = exit_time(way, here, bits, beyond, 0);
    if (IS_NEAREST)
        exit = fine ? vmin(exit_time(way, here, VOXEL_BITS, 0, 1), exit) : exit;
    return advance_past(t, vmin(exit, limit));
}

#define MIDDLE(way, step) along((way)->origin, (way)->direction, 0.5f * ((step)->t + (step)->end))

INLINE void locate_leg(const brick *voxels, const walk *way, leg *step)
{
    const cube around = locate_cube(voxels, MIDDLE(way, step));
    step->first = around.first, step->voxel.lanes = around.voxel;
}

INLINE void fetch_leg(const brick *voxels, leg *step)
{
    if (IS_TRILINEAR)
        fetch_corners(voxels, &step->voxel, step->rows);
}

/* The field times `sign` does not pass this along a leg: a trilinear one stays within its corners. */
INLINE vfloat ceiling_of_leg(const brick *voxels, const leg *step, float sign)
{
    if (!IS_TRILINEAR)
        return INFINITY;
    vfloat corners[8], top = -INFINITY;
    decode_corners(voxels, step->rows, corners);
    FOR_EACH (i, 8)
        top = vmax(sign * corners[i], top);
    return top;
}

/* The profile holds in `wanted` lanes, as far as `end`: beside a hole, that is only part of the leg. */
INLINE profile profile_of(PASS_SPACE const vx_layer *layer, const brick *voxels, const walk *way,
                          const leg *step, vmask wanted, vfloat *end)
{
    *end = step->end;
    if (IS_NEAREST)
        return (profile){{sample_nearest(voxels, MIDDLE(way, step)), 0.0f, 0.0f, 0.0f}};
    if (IS_CUBIC)
        return sampled_profile(layer, voxels, way, step->t, *end);
    profile shape = trilinear_profile(layer, voxels, way, step);
    const vmask beside_hole = wanted & is_nan(shape.c[0]);
    if (MAY_HAVE_HOLES(layer->brick.type) && vany(beside_hole)) {
        const vfloat exit = exit_time(way, find_spot(way, step->t), HALF_VOXEL_BITS, 0, 0);
        *end = beside_hole ? advance_past(step->t, vmin(exit, *end)) : *end;
        const profile sampled = sampled_profile(layer, voxels, way, step->t, *end);
        FOR_EACH (i, 4)
            shape.c[i] = beside_hole ? sampled.c[i] : shape.c[i];
    }
    return shape;
}

/* Legs that do not depend on each other's values go through each stage together, for the reason in crew.h. */
#define LEGS (VX_LANES == 1 ? 1 : 4)
#define FOR_LEGS(i, count) _Pragma("unroll 1") for (int i = 0; i < (LEGS == 1 ? 1 : (count)); i++)

INLINE void load_legs(const brick *voxels, const walk *way, leg *steps, int count)
{
    FOR_LEGS (i, count)
        locate_leg(voxels, way, &steps[i]);
    FOR_LEGS (i, count)
        fetch_leg(voxels, &steps[i]);
}

/* Leaves a leg with what its last profile did not cover, and tells if that is anything. */
INLINE bool shorten_leg(const brick *voxels, leg *step, vfloat end)
{
    step->t = end;
    return IS_TRILINEAR && MAY_HAVE_HOLES(voxels->shape.type) && vany(end < step->end);
}
