/* Values and gradients between voxels. Positions are in index space, and edge values extend outwards. */
#include "volume/voxels.h"

#define USES(wanted, interpolation)                                                                          \
    (VX_INTERPOLATIONS == 1 << (wanted) || ((VX_INTERPOLATIONS >> (wanted)&1) && (interpolation) == (wanted)))

/* The eight voxels around a position: where the first is, its index, and the place between them. */
typedef struct {
    vec3 first, fraction;
    vuint voxel;
} cube;

INLINE vuint voxel_index(const brick *from, vint x, vint y, vint z)
{
    return as_vuint(x) + as_vuint(y) * (uint)from->shape.row_stride +
           as_vuint(z) * (uint)from->shape.slice_stride + from->shape.origin;
}

INLINE cube locate_cube(const brick *from, vec3 position)
{
    const vx_brick_shape *shape = &from->shape;
    cube around;
    vint low[3];
    FOR_AXES (i) {
        const vfloat inside = vclamp(position.v[i], shape->lowest[i], shape->highest[i]);
        low[i] = to_vint(inside);
        if (i > 0) /* Along x the row's halo is the neighbour. */
            low[i] = imin(low[i], shape->last_corner[i]);
        around.first.v[i] = to_vfloat(low[i]);
        around.fraction.v[i] = inside - around.first.v[i];
    }
    around.voxel = voxel_index(from, low[0], low[1], low[2]);
    return around;
}

INLINE void fetch_corners(const brick *from, const SPILLED lane_indices *first, raw_row *rows)
{
    FOR_STORED_TYPE (type, from) {
        const size_t size = VOXEL_BYTES(type), down = from->shape.row_stride * size,
                     back = from->shape.slice_stride * size;
        __global const uchar *const starts[4] = {from->bytes, from->bytes + down, from->bytes + back,
                                                 from->bytes + down + back};
        FOR_EACH (lane, VX_LANES) {
            const size_t offset = first->at[lane] * size;
            FOR_EACH (i, 4)
                fetch_lane(&rows[i], ROW_WORDS(type, 2), lane, starts[i] + offset);
#if VX_LANES > 1 && defined(__SSE__)
            __builtin_prefetch(
                (const void *)(size_t)(starts[(lane + lane / 4) % 4] + from->lead * (long)size + offset), 0,
                2);
#endif
        }
    }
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

INLINE vfloat sample_nearest(const brick *from, vec3 position)
{
    vint voxel[3];
    FOR_AXES (i)
        voxel[i] = to_vint(vclamp(position.v[i], from->shape.lowest[i], from->shape.highest[i]) + 0.5f);
    vfloat value;
    load_row(from, voxel_index(from, voxel[0], voxel[1], voxel[2]), 1, &value);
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

#define USES_CORNERS(interpolation) (USES(VX_LINEAR, interpolation) || USES(VX_SMOOTH_LABELS, interpolation))

INLINE vfloat blend_rows(const brick *from, int interpolation, const raw_row *rows, vec3 f)
{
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

/* The 4x4x4 voxels around a position: the second on each axis, and the place between it and the third. */
typedef struct {
    vint low[3];
    vec3 fraction;
    lane_indices first; /* The index of the first voxel, */
    bool is_inner;      /* if no lane's rows pass the brick's border. */
} neighbourhood;

INLINE neighbourhood locate_neighbours(const brick *from, vec3 position)
{
    const vx_brick_shape *shape = &from->shape;
    neighbourhood around;
    vmask is_outer = NO_LANES;
    FOR_AXES (i) {
        const vfloat inside = vclamp(position.v[i], shape->lowest[i] - 0.5f, shape->highest[i] + 0.5f);
        around.low[i] = to_vint(inside + 1.0f) - 1;
        around.fraction.v[i] = inside - to_vfloat(around.low[i]);
        if (i > 0)
            is_outer |= (around.low[i] <= shape->first[i]) | (around.low[i] >= shape->last[i] - 1);
    }
    around.first.lanes = voxel_index(from, around.low[0] - 1, around.low[1] - 1, around.low[2] - 1);
    around.is_inner = !vany(is_outer);
    return around;
}

INLINE vuint row_index(const brick *from, const neighbourhood *around, int j, int k)
{
    const vx_brick_shape *shape = &from->shape;
    return voxel_index(from, around->low[0] - 1,
                       iclamp(around->low[1] + j - 1, shape->first[1], shape->last[1]),
                       iclamp(around->low[2] + k - 1, shape->first[2], shape->last[2]));
}

INLINE vfloat catmull_rom(const vfloat *p, vfloat f)
{
    const vfloat before = p[1] - p[0], change = p[2] - p[1], after = p[3] - p[2];
    return p[1] + f * (change + 0.5f * (1.0f - f) * lerp(before - change, change - after, f));
}

/* Beside a hole it falls back on linear interpolation. */
INLINE vfloat sample_cubic(const brick *from, vec3 position)
{
    const neighbourhood around = locate_neighbours(from, position);
    vfloat slices[4];
    for (int k = 0; k < 4; k++) {
        vfloat rows[4];
        FOR_EACH (j, 4) {
            vfloat row[4];
            load_row(from, row_index(from, &around, j, k), 4, row);
            rows[j] = catmull_rom(row, around.fraction.v[0]);
        }
        slices[k] = catmull_rom(rows, around.fraction.v[1]);
    }
    const vfloat value = catmull_rom(slices, around.fraction.v[2]);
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

/* The four inner rows of a neighbourhood are needed whole, the eight beside them by their middles. */
#define SLOPE_ROW_LENGTH(j, k) (((j) % 3 != 0) + ((k) % 3 != 0)) * 2

OUTLINE void fetch_outer_row(__global const uchar *bytes, int type, vuint index, int count, raw_row *row)
{
    SPILL(voxel, index);
    FOR_EACH (words, 5)
        if (words == ROW_WORDS(type, count) && words % 3 != 0)
            fetch_records(bytes, &voxel, VOXEL_BYTES(type), words, row);
}

INLINE void fetch_slope_rows(const brick *from, int type, const neighbourhood *around, raw_row *rows)
{
    if (!around->is_inner) {
        FOR_EACH (i, 16) {
            const int j = i % 4, k = i / 4, count = SLOPE_ROW_LENGTH(j, k);
            if (count > 0)
                fetch_outer_row(from->bytes, type, row_index(from, around, j, k) + (count == 2), count,
                                &rows[i]);
        }
        return;
    }
    const SPILLED lane_indices *first = &around->first;
    const size_t size = VOXEL_BYTES(type), down = from->shape.row_stride * size,
                 back = from->shape.slice_stride * size;
    FOR_EACH (lane, VX_LANES) {
        __global const uchar *slice = from->bytes + first->at[lane] * size;
        FOR_EACH (k, 4) {
            FOR_EACH (j, 4) {
                const int count = SLOPE_ROW_LENGTH(j, k);
                if (count > 0)
                    fetch_lane(&rows[4 * k + j], ROW_WORDS(type, count), lane,
                               slice + j * down + (count == 2) * size);
            }
            slice += back;
        }
    }
}

/* The trilinear field one voxel ahead minus one voxel behind, on each axis: twice the gradient. It is exactly
 * 0 where the voxels are equal. A hole takes `own`, the value at the position, and labels count as 1 where
 * they are `own`. */
INLINE vec3 differences_in(const brick *from, const neighbourhood *around, bool is_label, vfloat own)
{
    const vec3 f = around->fraction;
    vfloat across[2][2], middle[4][4];
    FOR_STORED_TYPE (type, from) {
        raw_row rows[16];
        fetch_slope_rows(from, type, around, rows);
        FOR_EACH (k, 4) {
            FOR_EACH (j, 4) {
                const int count = SLOPE_ROW_LENGTH(j, k);
                vfloat row[4];
                if (count == 0)
                    continue;
                decode_row(&rows[4 * k + j], type, count, row);
                FOR_EACH (i, 4) {
                    if (i >= count)
                        break;
                    if (type >= VX_VOXEL_F16)
                        row[i] = is_nan(row[i]) ? own : row[i];
                    if (is_label)
                        row[i] = row[i] == own ? (vfloat)1.0f : (vfloat)0.0f;
                }
                middle[k][j] = lerp(row[count / 2 - 1], row[count / 2], f.v[0]);
                if (count == 4)
                    across[k - 1][j - 1] = lerp(row[2] - row[0], row[3] - row[1], f.v[0]);
            }
        }
    }
    vec3 change;
    change.v[0] =
        lerp(lerp(across[0][0], across[0][1], f.v[1]), lerp(across[1][0], across[1][1], f.v[1]), f.v[2]);
    change.v[1] = lerp(lerp(middle[1][2] - middle[1][0], middle[1][3] - middle[1][1], f.v[1]),
                       lerp(middle[2][2] - middle[2][0], middle[2][3] - middle[2][1], f.v[1]), f.v[2]);
    change.v[2] = lerp(lerp(middle[2][1] - middle[0][1], middle[3][1] - middle[1][1], f.v[2]),
                       lerp(middle[2][2] - middle[0][2], middle[3][2] - middle[1][2], f.v[2]), f.v[1]);
    return change;
}

INLINE vec3 sample_differences(const brick *from, vec3 position, bool is_label, vfloat own)
{
    const neighbourhood around = locate_neighbours(from, position);
    return differences_in(from, &around, is_label, own);
}
