/* Which blocks of a flood have work. Blocks are coloured like a chessboard and a round runs one colour, so
 * no running block shares a face with another: there are no races, and results repeat. */
#ifndef VX_GRID_FLOOD_QUEUE_H
#define VX_GRID_FLOOD_QUEUE_H

#include "grid/cells.h"

#define IS_QUEUED 1u
#define HAS_CHANGED 2u

typedef volatile __global uint *flood_state;

INLINE flood_state block_flags(flood_state state)
{
    return state + VX_FLOOD_HEADER;
}

INLINE flood_state round_list(const vx_flood_layout *grid, flood_state state, uint round)
{
    return block_flags(state) + (1 + round % 2) * grid->block_count;
}

/* A word for each plane of the block, with a bit for each row that may change. Only CPUs use them. */
INLINE flood_state stale_rows(const vx_flood_layout *grid, flood_state state, uint block)
{
    return block_flags(state) + 3 * (size_t)grid->block_count + (size_t)block * VX_BLOCK;
}

INLINE void enqueue(const vx_flood_layout *grid, flood_state state, uint block, uint round)
{
    if (!(atomic_or(block_flags(state) + block, IS_QUEUED) & IS_QUEUED))
        round_list(grid, state, round)[atomic_inc(state + VX_FLOOD_COUNTS + round % 3)] = block;
}

INLINE void dequeue(flood_state state, uint block, bool has_changed)
{
    const uint before = block_flags(state)[block] & HAS_CHANGED;
    block_flags(state)[block] = has_changed ? HAS_CHANGED : before;
    if (has_changed && !before)
        atomic_inc(state + VX_FLOOD_CHANGED);
}

INLINE uint3 block_place(const vx_flood_layout *grid, uint block)
{
    const uint row = block / grid->blocks[0];
    return (uint3)(block % grid->blocks[0], row % grid->blocks[1], row / grid->blocks[1]);
}

INLINE size_t block_start(const vx_flood_layout *grid, uint block)
{
    return (size_t)block * grid->block_depth * grid->block_height * VX_BLOCK;
}

/* The block past each face. Around the grid that is one more block, of nothing but walls. */
INLINE void find_neighbours(const vx_flood_layout *grid, uint block, uint neighbours[6])
{
    const uint3 place = block_place(grid, block);
    const uint along[3] = {place.x, place.y, place.z};
    const uint stride[3] = {1, grid->blocks[0], grid->blocks[0] * grid->blocks[1]};
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        neighbours[2 * axis] =
            along[axis] + 1 < grid->blocks[axis] ? block + stride[axis] : grid->block_count;
        neighbours[2 * axis + 1] = along[axis] > 0 ? block - stride[axis] : grid->block_count;
    }
}

#endif
