/* Values between voxels. Positions are in index space, and edge values extend outwards. */
#include "volume/voxels.h"

#define USES(wanted, interpolation)                                                                          \
    (VX_INTERPOLATIONS == 1 << (wanted) || ((VX_INTERPOLATIONS >> (wanted)&1) && (interpolation) == (wanted)))

/* VX_WHOLE promises that every brick is a whole volume. */
#ifndef VX_WHOLE
#define VX_WHOLE 0
#endif
#define FIRST_VOXEL(from, axis) (VX_WHOLE ? 0 : (from)->shape.first[axis])

/* The eight voxels around a position: where the first is, its index, and the place between them. */
typedef struct {
    vec3 first, fraction;
    vuint voxel;
} cube;

INLINE vuint voxel_index(const brick *from, vint x, vint y, vint z)
{
    return as_vuint(x) + (VX_WHOLE ? VX_ROW_HALO : from->shape.origin) +
           as_vuint(z) * from->shape.slice_stride + as_vuint(y) * from->shape.row_stride;
}

INLINE cube locate_cube(const brick *from, vec3 position)
{
    const vx_brick_shape *shape = &from->shape;
    cube around;
    vint low[3];
    FOR_AXES (i) {
        low[i] = split_position(position.v[i], FIRST_VOXEL(from, i), shape->last_corner[i], shape->lowest[i],
                                shape->highest[i], &around.fraction.v[i]);
        around.first.v[i] = to_vfloat(low[i]);
    }
    around.voxel = voxel_index(from, low[0], low[1], low[2]);
    return around;
}

INLINE void fetch_corners(const brick *from, const SPILLED lane_indices *first, raw_row *rows)
{
    FOR_STORED_TYPE (type, from)
        fetch_cube(from->bytes, first, from->shape.row_stride, from->shape.slice_stride, VOXEL_BYTES(type),
                   ROW_WORDS(type, 2), &from->lead, rows);
}

/* Gives eight values, x fastest. */
INLINE void decode_corners(const brick *from, const raw_row *rows, vfloat *values)
{
    FOR_STORED_TYPE (type, from)
        FOR_EACH (i, 4)
            decode_row(&rows[i], type, 2, values + 2 * i);
}

INLINE vfloat blend_corners(const vfloat *value, vec3 f)
{
    const vfloat near = lerp(lerp(value[0], value[1], f.v[0]), lerp(value[2], value[3], f.v[0]), f.v[1]);
    const vfloat far = lerp(lerp(value[4], value[5], f.v[0]), lerp(value[6], value[7], f.v[0]), f.v[1]);
    return lerp(near, far, f.v[2]);
}

INLINE vfloat nearest_corner(const vfloat *value, vec3 f)
{
    vfloat rows[4];
    FOR_EACH (i, 4)
        rows[i] = f.v[0] >= 0.5f ? value[2 * i + 1] : value[2 * i];
    return f.v[2] >= 0.5f ? (f.v[1] >= 0.5f ? rows[3] : rows[2]) : (f.v[1] >= 0.5f ? rows[1] : rows[0]);
}

/* The weights of the corners that are not holes, scaled to sum to 1. NaN inside a hole's own cube. */
INLINE vfloat blend_around_holes(const vfloat *value, vec3 f)
{
    const vfloat own = nearest_corner(value, f);
    vfloat known[8], weight[8];
    FOR_EACH (i, 8) {
        known[i] = is_nan(value[i]) ? (vfloat)0.0f : value[i] - own;
        weight[i] = is_nan(value[i]) ? (vfloat)0.0f : (vfloat)1.0f;
    }
    return own + vdivide(blend_corners(known, f), blend_corners(weight, f));
}

INLINE vfloat blend_linearly(int type, const vfloat *corners, vec3 f)
{
    const vfloat value = blend_corners(corners, f);
    if (MAY_HAVE_HOLES(type) && vany(is_nan(value)))
        return is_nan(value) ? blend_around_holes(corners, f) : value;
    return value;
}

INLINE vuint nearest_voxel(const brick *from, vec3 position)
{
    vint voxel[3];
    FOR_AXES (i)
        voxel[i] = to_vint(vclamp(position.v[i], from->shape.lowest[i], from->shape.highest[i]) + 0.5f);
    return voxel_index(from, voxel[0], voxel[1], voxel[2]);
}

INLINE vfloat sample_nearest(const brick *from, vec3 position)
{
    vfloat value;
    SPILL(voxel, nearest_voxel(from, position));
    load_row(from, &voxel, 1, &value);
    return value;
}

/* Always one of the eight labels, so none is invented. */
INLINE vfloat blend_labels(const vfloat *corners, vec3 f)
{
    vmask mixed = NO_LANES;
#pragma unroll
    for (int i = 1; i < 8; i++)
        mixed |= corners[i] != corners[0];
    if (!vany(mixed))
        return corners[0];

    vfloat weight[8];
    FOR_EACH (i, 8) {
        weight[i] = 1.0f;
        FOR_AXES (axis)
            weight[i] *= i >> axis & 1 ? f.v[axis] : 1.0f - f.v[axis];
    }
    /* A label's first corner collects the weight of all its others. */
    vfloat best = 0.0f, best_weight = -1.0f;
    FOR_EACH (i, 8) {
        vfloat total = weight[i];
#pragma unroll
        for (int j = i + 1; j < 8; j++)
            total += corners[j] == corners[i] ? weight[j] : (vfloat)0.0f;
        best = total > best_weight ? corners[i] : best;
        best_weight = vmax(total, best_weight);
    }
    return best;
}

INLINE vfloat blend_tiny_rows(int type, const raw_row *rows, vec3 f)
{
    vfloat blends[4];
    FOR_EACH (i, 4) {
        vfloat pair[2];
        decode_tiny_row(&rows[i], type, 2, pair);
        blends[i] = lerp_tiny(pair[0], pair[1], f.v[0]);
    }
    return lerp(lerp(blends[0], blends[1], f.v[1]), lerp(blends[2], blends[3], f.v[1]), f.v[2]) * TINY_SCALE;
}

#define USES_CORNERS(interpolation) (USES(VX_LINEAR, interpolation) || USES(VX_SMOOTH_LABELS, interpolation))

INLINE vfloat blend_rows(const brick *from, int interpolation, const raw_row *rows, vec3 f)
{
    FOR_STORED_TYPE (type, from)
        if (HAS_TINY_ROWS(type) && USES(VX_LINEAR, interpolation))
            return blend_tiny_rows(type, rows, f);
    vfloat corners[8];
    decode_corners(from, rows, corners);
    return USES(VX_SMOOTH_LABELS, interpolation) ? blend_labels(corners, f)
                                                 : blend_linearly(from->shape.type, corners, f);
}

INLINE vfloat sample_corners(const brick *from, int interpolation, vec3 position)
{
    const cube around = locate_cube(from, position);
    raw_row rows[4];
    SPILL(voxel, around.voxel);
    fetch_corners(from, &voxel, rows);
    return blend_rows(from, interpolation, rows, around.fraction);
}

/* The 4x4x4 voxels around a position: the third on each axis, and the place between the second and it. */
typedef struct {
    vint high[3];
    vec3 fraction;
} neighbourhood;

INLINE neighbourhood locate_neighbours(const brick *from, vec3 position)
{
    neighbourhood around;
    FOR_AXES (i) {
        const vfloat low = vfloor(position.v[i]);
        around.high[i] = as_vint(as_vuint(to_vint(low)) + 1);
        around.fraction.v[i] = position.v[i] - low;
    }
    around.high[0] = imax(imin(around.high[0], from->shape.last[0] + 1), FIRST_VOXEL(from, 0));
    return around;
}

/* Neighbour `n`, from 0 to 3, along y or z. */
INLINE vint neighbour_along(const brick *from, const neighbourhood *around, int axis, int n)
{
    const vint place = as_vint(as_vuint(around->high[axis]) + (uint)(n - 2));
    return imax(imin(place, from->shape.last[axis]), FIRST_VOXEL(from, axis));
}

INLINE vuint row_index(const brick *from, const neighbourhood *around, int j, int k)
{
    return voxel_index(from, around->high[0] - 2, neighbour_along(from, around, 1, j),
                       neighbour_along(from, around, 2, k));
}

/* For the differences of voxels 0, 2 and 3 from voxel 1, so that equal voxels give exactly their value. */
INLINE vec3 catmull_rom_weights(vfloat f)
{
    const vfloat bow = 0.5f * f * (1.0f - f);
    return (vec3){{bow * (f - 1.0f), f + bow * (3.0f * f - 1.0f), -bow * f}};
}

INLINE vfloat catmull_rom(const vfloat *p, vec3 weights)
{
    return p[1] + dot3((vec3){{p[0] - p[1], p[2] - p[1], p[3] - p[1]}}, weights);
}

/* Beside a hole it falls back on linear interpolation. */
INLINE vfloat sample_cubic(const brick *from, vec3 position)
{
    const neighbourhood around = locate_neighbours(from, position);
    vec3 weights[3];
    FOR_AXES (i)
        weights[i] = catmull_rom_weights(around.fraction.v[i]);
    SPILLED lane_indices voxels[16];
    FOR_EACH (i, 16)
        voxels[i].lanes = row_index(from, &around, i % 4, i / 4);
    vfloat slices[4];
#if VX_LANES == 1
#pragma unroll
#endif
    for (int k = 0; k < 4; k++) {
        vfloat rows[4];
        FOR_EACH (j, 4) {
            vfloat row[4];
            load_row(from, &voxels[4 * k + j], 4, row);
            rows[j] = catmull_rom(row, weights[0]);
        }
        slices[k] = catmull_rom(rows, weights[1]);
    }
    const vfloat value = catmull_rom(slices, weights[2]);
    if (MAY_HAVE_HOLES(from->shape.type) && vany(is_nan(value)))
        return is_nan(value) ? sample_corners(from, VX_LINEAR, position) : value;
    return value;
}

INLINE vfloat sample_value(const brick *from, int interpolation, vec3 position)
{
    if (USES(VX_NEAREST, interpolation))
        return sample_nearest(from, position);
    if (USES(VX_CUBIC, interpolation))
        return sample_cubic(from, position);
    return sample_corners(from, interpolation, position);
}
