/* Between a plain grid and a flood's blocks, in which a wall is NaN. A work-group takes one plane of a block.
 */
#include "grid/flood_queue.h"

#define PLANE_CELLS (grid.block_height * VX_BLOCK)
#define FOR_EACH_RUN(i)                                                                                      \
    for (uint i = get_local_id(0) * VX_LANES; i < PLANE_CELLS; i += get_local_size(0) * VX_LANES)

INLINE vfloat load_bytes(__global const uchar *array, uint index, uint cells)
{
    if ((ulong)index + VX_LANES <= cells)
        return to_vfloat(to_vint(load_lanes(array + index)));
    float_lanes run;
#pragma nounroll
    for (uint i = 0; i < VX_LANES; i++)
        run.each[i] = index + i < cells ? array[index + i] : 0;
    return run.all;
}

INLINE vfloat load_source(const vx_flood_layout *grid, __global const uchar *source, uint index)
{
    return grid->source_is_bytes ? load_bytes(source, index, grid->cells)
                                 : load_cells((__global const float *)source, index, grid->cells);
}

/* The same row of the next plane, which comes after the other blocks in x. */
INLINE void expect_source(const vx_flood_layout *grid, __global const uchar *source, uint index)
{
    const uint next = index + grid->size[0] * grid->size[1];
    fetch_early((__global const float *)source, grid->source_is_bytes ? next / 4 : next);
}

INLINE uint3 plane_corner(const vx_flood_layout *grid, uint plane)
{
    return block_place(grid, plane / grid->block_depth) * VX_BLOCK + (uint3)(0, 0, plane % grid->block_depth);
}

/* How many cells the grid's row has from cell i of the plane on, and where they start. */
INLINE int locate(const vx_flood_layout *grid, uint3 corner, uint i, uint *index)
{
    const uint x = corner.x + i % VX_BLOCK, y = corner.y + i / VX_BLOCK;
    *index = (corner.z * grid->size[1] + y) * grid->size[0] + x;
    return y < grid->size[1] && corner.z < grid->size[2] ? (int)(grid->size[0] - x) : 0;
}

/* Neighbours in x are neighbours in the plain grid, so they run one after the other. */
INLINE uint own_plane(const vx_flood_layout *grid)
{
    const uint group = get_group_id(0), across = grid->blocks[0], depth = grid->block_depth;
    if (group >= grid->block_count * depth)
        return group;
    return (group / across / depth * across + group % across) * depth + group / across % depth;
}

/* Also queues every block, unless `state` is null. */
__kernel void pack_blocks(const vx_flood_layout grid, __global const uchar *source,
                          __global const uchar *passable, __global float *blocks, flood_state state)
{
    const uint plane = own_plane(&grid), block = plane / grid.block_depth;
    const uint3 corner = plane_corner(&grid, plane);
    vmask is_infinite = 0;
    FOR_EACH_RUN(i)
    {
        uint index;
        const int count = locate(&grid, corner, i, &index);
        vfloat value = NAN;
        if (count > 0) {
            expect_source(&grid, source, index);
            value = LANE_INDEX < count ? load_source(&grid, source, index) : value;
            if (passable) {
                fetch_early((__global const float *)passable, (index + grid.size[0] * grid.size[1]) / 4);
                value = load_bytes(passable, index, grid.cells) != 0.0f ? value : NAN;
            }
        }
        is_infinite |= value == grid.winning_infinity;
        stream_cells(value, blocks + (size_t)plane * PLANE_CELLS + i, VX_LANES, grid.cells);
    }
    if (!state || block == grid.block_count)
        return;
    if (vany(is_infinite))
        atomic_or(state + VX_FLOOD_INFINITE_SOURCE, 1);
    if (get_local_id(0) == 0) {
        stale_rows(&grid, state, block)[plane % grid.block_depth] = (1u << grid.block_height) - 1;
        if (plane % grid.block_depth == 0)
            enqueue(&grid, state, block, (corner.x + corner.y + corner.z) / VX_BLOCK % 2);
    }
}

__kernel void unpack_blocks(const vx_flood_layout grid, __global const uchar *source,
                            __global const float *blocks, __global float *out, flood_state state)
{
    const uint plane = own_plane(&grid);
    const uint3 corner = plane_corner(&grid, plane);
    vmask is_infinite = 0;
    FOR_EACH_RUN(i)
    {
        uint index;
        const int count = locate(&grid, corner, i, &index);
        if (count > 0) {
            const vfloat value = load_run(blocks + (size_t)plane * PLANE_CELLS + i);
            is_infinite |= value == grid.winning_infinity;
            expect_source(&grid, source, index);
            fetch_early(blocks + (size_t)plane * PLANE_CELLS, i + 2 * grid.block_depth * PLANE_CELLS);
            stream_cells(value == value ? value : load_source(&grid, source, index), out + index, count,
                         grid.cells);
        }
    }
    if (vany(is_infinite))
        atomic_or(state + VX_FLOOD_INFINITE_RESULT, 1);
}
