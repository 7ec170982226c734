/* The kernel `fall`, which takes a rule through a grid layer by layer. A task takes one tile of the layer
 * through a slab of several layers. It also works out a ghost zone around the tile, which goes stale from the
 * rim inwards, so tasks meet only between slabs, through the two `carry` layers.
 *
 *   VX_BY_LAYERS    a launch for each layer, straight from global memory; for any reach
 *   VX_BY_BANDS     CPUs: a work-item takes whole rows, with the working layers in its cache
 *   VX_BY_TILES     GPUs: a launch for each slab, with the working layers in local memory
 *   VX_BY_EXCHANGE  the same tasks, many slabs in one launch
 *
 * Where one tile covers the layer there is no ghost zone, and a slab may be of any depth.
 *
 * A rule defines, before it includes this file:
 *   RULE_PARAMETERS, MAKE_RULE   the kernel's further parameters, and a `rule` made of them
 *   inputs, load_inputs()        what a cell reads from the grid
 *   expect_inputs()              a hint that it soon will
 *   advance()                    the cell's new state, and its result
 *   store_result() */
#ifndef VX_GRID_FALL_H
#define VX_GRID_FALL_H

#define FALL_PARAMETERS                                                                                      \
    const vx_fall_layout grid, __global float *carry, volatile __global uint *counters,                      \
        __global float *scratch, RULE_PARAMETERS

typedef struct {
    int slab, first_layer, layer_count;
    int tile_row, top, left;
    bool is_last;
    __global float *carry_in, *carry_out;
} task;

INLINE task find_task(const vx_fall_layout *grid, uint number, __global float *carry)
{
    const uint tile = (grid->first_task + number) % grid->tiles;
    const size_t layer_cells = (size_t)grid->height * grid->width;
    task job;
    job.slab = (grid->first_task + number) / grid->tiles;
    job.first_layer = job.slab * grid->depth;
    job.layer_count = min(grid->depth, grid->layers - job.first_layer);
    job.is_last = job.first_layer + job.layer_count == grid->layers;
    job.tile_row = tile / grid->tiles_across;
    job.top = job.tile_row * grid->own_height;
    job.left = tile % grid->tiles_across * grid->own_width;
    job.carry_in = carry + (~job.slab & 1) * layer_cells;
    job.carry_out = carry + (job.slab & 1) * layer_cells;
    return job;
}

INLINE uint cell_index(const vx_fall_layout *grid, int layer, int y, int x)
{
    return grid->origin + layer * grid->layer_stride + y * grid->row_stride + x;
}

#if STRATEGY == VX_BY_BANDS
#include "grid/fall_bands.h"
#elif STRATEGY != VX_BY_LAYERS
#include "grid/fall_tiles.h"
#else

__kernel void fall(FALL_PARAMETERS)
{
    const rule law = MAKE_RULE;
    const task job = find_task(&grid, get_group_id(0), carry);
    const int y = job.top + get_local_id(1), x = job.left + get_local_id(0);
    if (y >= grid.height || x >= grid.width)
        return;
    const uint index = cell_index(&grid, job.slab, y, x);
    const window above = {job.carry_in, y, x, grid.height, grid.width, grid.wrap, job.slab == 0};
    float result;
    const float state = advance(&law, job.slab, above, load_inputs(&law, &grid, index, y, x), &result);
    store_result(&law, &grid, index, y, x, result);
    if (!job.is_last)
        job.carry_out[y * grid.width + x] = state;
}

#endif

#endif
