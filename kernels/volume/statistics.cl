/* What is kept about a brick's cells whatever the transfer function, and the way back to its voxels. */
#include "volume/voxels.h"

/* The runs of one work-item cover these cells and the voxel that ends the last. */
#define CELLS_PER_ITEM (VX_LANES == 1 ? 1 : VX_LANES - 1)

INLINE void store_statistic(__global uchar *bytes, int type, uint index, float value)
{
    if (MAY_HAVE_HOLES(type))
        ((__global float *)bytes)[index] = value;
    else if (IS_TYPE(type, VX_VOXEL_U8))
        bytes[index] = (int)value;
    else
        ((__global ushort *)bytes)[index] = (int)value;
}

/* The lowest bit of a stored roughness marks a terrace: a cell that bends along some axes and not along
 * others. */
INLINE float pack_roughness(int type, const float *bends)
{
    float bend = 0.0f;
    FOR_AXES (i)
        bend = bends[i] > bend ? bends[i] : bend;
    const bool is_terraced = bend > 0.0f && (bends[0] == 0.0f || bends[1] == 0.0f || bends[2] == 0.0f);
    if (MAY_HAVE_HOLES(type))
        return bend == INFINITY ? bend : as_float((as_int(bend) & ~1) | is_terraced);
    const int whole = (int)(bend + 0.5f);
    return whole % 2 == is_terraced ? whole : whole + (whole < 2 ? 1 : -1);
}

INLINE uint row_start(const vx_brick_shape *shape, int y, int z)
{
    return shape->origin + (uint)min(max(y, shape->first[1]), shape->last[1]) * shape->row_stride +
           (uint)min(max(z, shape->first[2]), shape->last[2]) * shape->slice_stride;
}

/* For each cell: the lowest and highest voxel that linear interpolation uses, and the roughness, which is
 * half the largest second difference along an axis, rounded up. A hole within reach makes the roughness
 * infinite; a cell of holes alone has its lowest above its highest. With VX_MARGIN 1 the range covers cubic
 * interpolation's voxels, but not its overshoot. */
__kernel void measure_cells(__global const uchar *restrict voxels, vx_brick_shape shape,
                            __global uchar *restrict statistics)
{
    const int first_cell = get_global_id(0) * CELLS_PER_ITEM, cell_y = get_global_id(1),
              cell_z = get_global_id(2);
    if (first_cell >= shape.cell_count[0] || cell_y >= shape.cell_count[1])
        return;
    const int cells = min(CELLS_PER_ITEM, shape.cell_count[0] - first_cell);
    const int left = (shape.first_cell[0] + first_cell) * VX_CELL - 1;
    const int top = (shape.first_cell[1] + cell_y) * VX_CELL - 1,
              front = (shape.first_cell[2] + cell_z) * VX_CELL - 1;

    float columns[ROUGHNESS + 3][(CELLS_PER_ITEM * VX_CELL + VX_LANES) / VX_LANES * VX_LANES];
    for (int x = 0; x <= cells * VX_CELL && left + x <= shape.last[0] + 1; x += VX_LANES) {
        vfloat lowest = INFINITY, highest = -INFINITY, bends[3] = {0.0f, 0.0f, 0.0f}, sum = 0.0f;
#define LOAD(dx, y, z) load_run(voxels, shape.type, row_start(&shape, y, z) + left + x + (dx))
        for (int z = front - VX_MARGIN; z <= front + VX_CELL + VX_MARGIN; z++) {
            vfloat above = LOAD(0, top - VX_MARGIN - 1, z), value = LOAD(0, top - VX_MARGIN, z);
#pragma unroll
            for (int y = top - VX_MARGIN; y <= top + VX_CELL + VX_MARGIN; y++) {
                const vfloat below = LOAD(0, y + 1, z), before = LOAD(-1, y, z), after = LOAD(1, y, z);
                const vfloat pairs[3] = {before + after, above + below,
                                         LOAD(0, y, z - 1) + LOAD(0, y, z + 1)};
                /* The margin's own neighbours lie beyond a brick's halo. */
                if (!VX_MARGIN || (y >= top && y <= top + VX_CELL && z >= front && z <= front + VX_CELL)) {
                    FOR_AXES (i)
                        bends[i] = vmax(vabs(0.5f * pairs[i] - value), bends[i]);
                }
                lowest = vmin(value, lowest), highest = vmax(value, highest);
                if (VX_MARGIN)
                    lowest = vmin(before, vmin(after, lowest)), highest = vmax(before, vmax(after, highest));
                if (MAY_HAVE_HOLES(shape.type))
                    sum += value;
                above = value, value = below;
            }
        }
        store_lanes(lowest, columns[LOWEST] + x);
        store_lanes(highest, columns[HIGHEST] + x);
        FOR_AXES (i)
            store_lanes(is_nan(sum) ? (vfloat)INFINITY : bends[i], columns[ROUGHNESS + i] + x);
    }

    const uint index = first_cell + cell_y * shape.cell_row_stride + cell_z * shape.cell_slice_stride;
    SHORT_LOOP
    for (int cell = 0; cell < cells; cell++) {
        float lowest = INFINITY, highest = -INFINITY, bends[3] = {0.0f, 0.0f, 0.0f};
#pragma unroll
        for (int i = 0; i <= VX_CELL; i++) {
            const int x = min(cell * VX_CELL + i, shape.last[0] - left);
            lowest = columns[LOWEST][x] < lowest ? columns[LOWEST][x] : lowest;
            highest = columns[HIGHEST][x] > highest ? columns[HIGHEST][x] : highest;
            FOR_AXES (k)
                bends[k] = columns[ROUGHNESS + k][x] > bends[k] ? columns[ROUGHNESS + k][x] : bends[k];
        }
        store_statistic(statistics, shape.type, index + cell + LOWEST * shape.cell_plane, lowest);
        store_statistic(statistics, shape.type, index + cell + HIGHEST * shape.cell_plane, highest);
        store_statistic(statistics, shape.type, index + cell + ROUGHNESS * shape.cell_plane,
                        pack_roughness(shape.type, bends));
    }
}

INLINE float load_statistic(__global const uchar *bytes, int type, uint index)
{
    if (MAY_HAVE_HOLES(type))
        return ((__global const float *)bytes)[index];
    return IS_TYPE(type, VX_VOXEL_U8) ? bytes[index] : ((__global const ushort *)bytes)[index];
}

/* The lowest and highest of each block's cells, in two planes after the cells' own. */
__kernel void measure_blocks(vx_brick_shape shape, __global uchar *statistics)
{
    int first[3], end[3];
    FOR_AXES (i) {
        first[i] = get_global_id(i) << VX_BLOCK_SHIFT;
        end[i] = min(first[i] + (1 << VX_BLOCK_SHIFT), shape.cell_count[i]);
    }
    if (first[0] >= end[0] || first[1] >= end[1])
        return;
    float lowest = INFINITY, highest = -INFINITY;
    for (int z = first[2]; z < end[2]; z++)
        for (int y = first[1]; y < end[1]; y++)
            for (int x = first[0]; x < end[0]; x++) {
                const uint cell = x + y * shape.cell_row_stride + z * shape.cell_slice_stride;
                const float low = load_statistic(statistics, shape.type, cell + LOWEST * shape.cell_plane);
                const float high = load_statistic(statistics, shape.type, cell + HIGHEST * shape.cell_plane);
                lowest = low < lowest ? low : lowest, highest = high > highest ? high : highest;
            }
    const uint block = 3 * shape.cell_plane + get_global_id(0) + get_global_id(1) * shape.block_row_stride +
                       get_global_id(2) * shape.block_slice_stride;
    store_statistic(statistics, shape.type, block + LOWEST * shape.block_plane, lowest);
    store_statistic(statistics, shape.type, block + HIGHEST * shape.block_plane, highest);
}

#if VX_TYPES == 1 << VX_VOXEL_U8
typedef uchar stored;
#elif VX_TYPES == 1 << VX_VOXEL_F32
typedef uint stored;
#else
typedef ushort stored;
#endif

/* The work-items that share a row of voxels. A GPU's neighbours should touch neighbouring memory. */
#define ROW_SHARERS (VX_LANES == 1 ? VX_ROW_SHARERS : 1)

/* Copies the voxels that this brick holds of some boxes of one size, given by their first voxels, to a packed
 * array of boxes. */
__kernel void copy_boxes(__global const stored *restrict voxels, vx_brick_shape shape,
                         __global const int *restrict corners, int4 size, __global stored *restrict boxes)
{
    const size_t row = get_global_id(0) / ROW_SHARERS, box = row / size.y / size.z;
    if (box >= size.w)
        return;
    const int x = corners[3 * box], y = corners[3 * box + 1] + row % size.y,
              z = corners[3 * box + 2] + row / size.y % size.z;
    if (y < shape.first[1] || y > shape.last[1] || z < shape.first[2] || z > shape.last[2])
        return;
    __global const stored *from = voxels + (row_start(&shape, y, z) + shape.first[0]);
    const int first = max(x, shape.first[0]), count = min(x + size.x - 1, shape.last[0]) + 1 - first;
    __global stored *to = boxes + row * size.x + (first - x);
    for (int i = get_global_id(0) % ROW_SHARERS; i < count; i += ROW_SHARERS)
        to[i] = from[first - shape.first[0] + i];
}

/* Lays out float voxels that another engine made on the device as a brick, with infinities as holes. */
__kernel void adopt_rows(__global const float *restrict packed, int4 size, vx_brick_shape shape,
                         __global float *restrict voxels)
{
    const size_t row = get_global_id(0) / ROW_SHARERS;
    const int rows = shape.last[1] - shape.first[1] + 1, y = shape.first[1] + row % rows,
              z = shape.first[2] + row / rows;
    if (z > shape.last[2])
        return;
    __global const float *from = packed + ((size_t)z * size.y + y) * size.x + shape.first[0];
    __global float *to = voxels + (row_start(&shape, y, z) + shape.first[0]);
    const int sharer = get_global_id(0) % ROW_SHARERS, last = shape.last[0] - shape.first[0];
#define ADOPTED(value) ((value) - (value) == 0.0f ? (value) : NAN)
    for (int x = sharer; x <= last; x += ROW_SHARERS)
        to[x] = ADOPTED(from[x]);
    for (int x = sharer + 1; x <= VX_ROW_HALO; x += ROW_SHARERS)
        to[-x] = ADOPTED(from[0]), to[last + x] = ADOPTED(from[last]);
}
