/* Central differences of the trilinear field. */
#include "volume/pairs.h"
#include "volume/sample.h"

/* The four inner rows of a neighbourhood are needed whole, the eight beside them by their middles. */
#define SLOPE_ROW_LENGTH(j, k) (((j) % 3 != 0) + ((k) % 3 != 0)) * 2

#define FOR_SLOPE_ROWS(j, k)                                                                                 \
    FOR_EACH (k, 4)                                                                                          \
        FOR_EACH (j, 4)                                                                                      \
            if (SLOPE_ROW_LENGTH(j, k) > 0)

/* Away from the brick's border, one index serves all of a lane's rows. */
typedef struct {
    neighbourhood around;
    lane_indices first;
    bool meets_border;
} stencil;

INLINE stencil locate_stencil(const brick *from, vec3 position)
{
    const vx_brick_shape *shape = &from->shape;
    const neighbourhood around = locate_neighbours(from, position);
    const vint *high = around.high;
    return (stencil){around,
                     {voxel_index(from, high[0] - 2, high[1] - 2, high[2] - 2)},
                     vany((high[1] < shape->first[1] + 2) | (high[1] >= shape->last[1]) |
                          (high[2] < shape->first[2] + 2) | (high[2] >= shape->last[2]))};
}

#if VX_LANES == 1
INLINE void fetch_slope_rows(const brick *from, int type, const stencil *place, raw_row *rows)
{
    FOR_SLOPE_ROWS (j, k)
        rows[4 * k + j] = record_at(from->bytes, row_index(from, &place->around, j, k), VOXEL_BYTES(type)) +
                          (SLOPE_ROW_LENGTH(j, k) == 2) * VOXEL_BYTES(type);
}
#else
OUTLINE void fetch_border_rows(const brick *from, const neighbourhood *around, raw_row *rows)
{
    lane_indices voxels[16];
    FOR_SLOPE_ROWS (j, k)
        voxels[4 * k + j].lanes = row_index(from, around, j, k) + (SLOPE_ROW_LENGTH(j, k) == 2);
    FOR_STORED_TYPE (type, from) { /* Each hexadecimal digit is a row: the short ones, then the long. */
#pragma unroll 1
        for (uint left = 0xEDB87421; left; left >>= 4)
            fetch_records(from->bytes, &voxels[left & 15], VOXEL_BYTES(type), ROW_WORDS(type, 2),
                          &rows[left & 15]);
#pragma unroll 1
        for (uint left = 0xA965; left; left >>= 4)
            fetch_records(from->bytes, &voxels[left & 15], VOXEL_BYTES(type), ROW_WORDS(type, 4),
                          &rows[left & 15]);
    }
}

INLINE void fetch_slope_rows(const brick *from, int type, const stencil *place, raw_row *rows)
{
    if (__builtin_expect(place->meets_border, false)) {
        raw_row outer[16]; /* Apart from `rows`, which stay in registers. */
        fetch_border_rows(from, &place->around, outer);
        FOR_SLOPE_ROWS (j, k)
            rows[4 * k + j] = outer[4 * k + j];
        return;
    }
    const size_t size = VOXEL_BYTES(type), down = from->shape.row_stride * size,
                 back = from->shape.slice_stride * size;
    FOR_EACH (quad, VX_LANES / QUAD) {
        size_t corners[QUAD];
        find_offsets(&place->first, quad, size, corners);
        FOR_SLOPE_ROWS (j, k)
            fetch_quad(&rows[4 * k + j], ROW_WORDS(type, SLOPE_ROW_LENGTH(j, k)), quad,
                       from->bytes + k * back + j * down + (SLOPE_ROW_LENGTH(j, k) == 2) * size, corners);
    }
}
#endif

/* Where a hole is near, six samples give the differences. */
OUTLINE vec3 differences_around_holes(const brick *from, const neighbourhood *around, vfloat own)
{
    vec3 change = {{0.0f, 0.0f, 0.0f}};
#pragma unroll 1
    for (int side = 0; side < 6; side++) {
        const float way = side % 2 ? 1.0f : -1.0f;
        vec3 position;
        FOR_AXES (i)
            position.v[i] =
                to_vfloat(around->high[i] - 1) + (i == side / 2 ? way : 0.0f) + around->fraction.v[i];
        const cube beside = locate_cube(from, position);
        SPILL(voxel, beside.voxel);
        raw_row rows[4];
        vfloat corners[8];
        fetch_corners(from, &voxel, rows);
        decode_corners(from, rows, corners);
        FOR_EACH (i, 8)
            corners[i] = is_nan(corners[i]) ? own : corners[i];
        const vfloat value = way * blend_corners(corners, beside.fraction);
        FOR_AXES (i)
            change.v[i] += i == side / 2 ? value : (vfloat)0.0f;
    }
    return change;
}

/* The trilinear field one voxel ahead minus one voxel behind, on each axis: twice the gradient. It is exactly
 * 0 where the voxels are equal. A hole takes `own`, the value at the position, and labels count as 1 where
 * they are `own`. */
INLINE vec3 differences_in(const brick *from, const stencil *place, bool is_label, vfloat own)
{
    const vec3 f = place->around.fraction;
    vfloat across[2][2], middle[4][4];
    float scale = 1.0f;
    FOR_STORED_TYPE (type, from) {
        raw_row rows[16];
        fetch_slope_rows(from, type, place, rows);
        const bool is_tiny = HAS_TINY_ROWS(type) && !is_label, is_paired = HAS_PAIRS(type) && !is_label;
        scale = is_tiny ? TINY_SCALE : is_paired ? PAIR_SCALE : 1.0f;
#define ALONG_X(a, b) (is_tiny ? lerp_tiny(a, b, f.v[0]) : lerp(a, b, f.v[0]))
        FOR_EACH (k, 4) {
            FOR_EACH (j, 4) {
                const int count = SLOPE_ROW_LENGTH(j, k);
                vfloat row[4];
                if (count == 0)
                    continue;
                if (is_paired) {
#define PAIR(i) blend_pair(&rows[4 * k + j], type, count, i, f.v[0])
                    middle[k][j] = to_vfloat(PAIR(count / 2 - 1));
                    if (count == 4)
                        across[k - 1][j - 1] = to_vfloat(PAIR(2) - PAIR(0));
                    continue;
                }
                if (is_tiny)
                    decode_tiny_row(&rows[4 * k + j], type, count, row);
                else
                    decode_row(&rows[4 * k + j], type, count, row);
                FOR_EACH (i, 4)
                    if (is_label && i < count)
                        row[i] = row[i] == own ? (vfloat)1.0f : (vfloat)0.0f;
                middle[k][j] = ALONG_X(row[count / 2 - 1], row[count / 2]);
                if (count == 4)
                    across[k - 1][j - 1] = ALONG_X(row[2] - row[0], row[3] - row[1]);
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
    const vmask meets_hole = is_nan(change.v[0] + change.v[1] + change.v[2]);
    if (MAY_HAVE_HOLES(from->shape.type) && vany(meets_hole))
        return choose3(meets_hole, differences_around_holes(from, &place->around, own), change);
    return scale3(change, scale);
}

INLINE vec3 sample_differences(const brick *from, vec3 position, bool is_label, vfloat own)
{
    const stencil place = locate_stencil(from, position);
    return differences_in(from, &place, is_label, own);
}
