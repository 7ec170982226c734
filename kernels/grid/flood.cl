/* The kernel `settle`, which runs the queued blocks of a flood until each is at rest, and queues the
 * neighbours that they can improve. Options: COMBINE, HAS_LIMIT, and VX_LANES as 1 or VX_BLOCK. */
#include "grid/flood_queue.h"

#pragma OPENCL FP_CONTRACT OFF

#if COMBINE == VX_MAXIMUM
#define BEATS >
#else
#define BEATS <
#endif

#define SETTLE_PARAMETERS                                                                                    \
    const vx_flood_layout layout, __global float *blocks, __global const float *limits, flood_state state

INLINE float spread(float value, int dz, int dy, int dx);

/* What a move brings to a cell with this limit: NaN, which beats nothing, from a wall or by a barred move. */
INLINE vfloat offer(const vx_flood_layout *grid, vfloat from, int move, vfloat limit)
{
    const int step = move % 2 ? -1 : 1;
    float_lanes passed = {from};
#pragma unroll
    for (int i = 0; i < VX_LANES; i++)
        passed.each[i] = spread(passed.each[i], move / 2 == 2 ? step : 0, move / 2 == 1 ? step : 0,
                                move / 2 == 0 ? step : 0);
    if (HAS_LIMIT)
        passed.all = passed.all BEATS limit ? limit : passed.all;
    return HAS_BARRED_MOVE && move == grid->barred_move ? (vfloat)(NAN) : from == from ? passed.all : from;
}

/* A wall stays a wall, as nothing beats NaN. */
INLINE vfloat better(vfloat held, vfloat offered)
{
    return offered BEATS held ? offered : held;
}

INLINE vfloat limit_at(__global const float *limits, size_t index)
{
    return HAS_LIMIT ? load_run(limits + index) : (vfloat)(0.0f);
}

#if VX_LANES == 1
#include "grid/flood_lines.h"
#else
#include "grid/flood_rows.h"
#endif
#include "grid/expression.h"
