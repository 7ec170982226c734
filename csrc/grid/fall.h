/* The waterfall engine: takes a rule through a grid layer by layer. kernels/grid/fall.h has the method. */
#ifndef VX_GRID_FALL_ENGINE_H
#define VX_GRID_FALL_ENGINE_H

#include "cl/launch.h"
#include "grid/rule_cache.h"
#include "grid/shared.h"

/* How the work is cut. All zeros asks for the best; tests and benchmarks name their own. */
typedef struct {
    int strategy;         /* VX_BY_...; given alone, the rest is chosen to suit it. */
    int depth;            /* Layers in a slab. */
    int rows;             /* Of a band, or of a work-item in a tile. */
    int group_x, group_y; /* Work-items of a tile. */
    int ahead;            /* Layers that a tile reads early. */
} vx_fall_plan;

typedef struct {
    uint32_t size[3]; /* x (fastest), y, z */
    int axis;         /* 1 or 2. To fall along x, swap the axes first. */
    bool reverse, wrap;
    int before[2],
        after[2]; /* Cells (y, x) that layers have beyond the grid; the rule must skip their indices. */

    vx_rule_text rule; /* Without the kernel's name. */
    const vx_arg *args;
    size_t arg_count;
    int reach;        /* The rule's REACH. */
    int input_count;  /* Floats that a cell reads from the grid. */
    size_t cell_cost; /* Roughly, in multiplications. */
    vx_fall_plan plan;
} vx_fall;

/* Queues the work, and may wait for it: to hear interruptions, or that an exchange went well. */
vx_status vx_fall_run(vx_device *device, const vx_fall *fall, vx_error *error);

/* The cells of a grid of this size, or an error if the kernels cannot index so many. */
vx_status vx_grid_cells(const uint32_t size[3], size_t *cells, vx_error *error);

/* to[z, x, y] = from[z, y, x], for float32 and the size of `from`. Queued. */
vx_status vx_swap_axes(const vx_buffer *from, const uint32_t size[3], const vx_buffer *to, vx_error *error);

#endif
