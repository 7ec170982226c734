/* A cell's view of the layer above it. tap(above, dy, dx) is the state at that offset, up to REACH away;
 * past an open boundary it is OUTSIDE. Each rule defines both names first. */
#ifndef VX_GRID_WINDOW_H
#define VX_GRID_WINDOW_H

#include "grid/cells.h"

#if STRATEGY == VX_BY_BANDS

/* Nearly every unaligned load of 16 lanes straddles two cache lines, so the commonest window is shuffled
 * together from aligned runs that slide through registers. */
#define SLIDES (REACH == 1 && VX_LANES == 16)

typedef struct {
    __global const float *centre;
    long pitch;
#if SLIDES
    vfloat runs[3][3];
#endif
} window;

INLINE void slide(window *above)
{
    above->centre += VX_LANES;
#if SLIDES
#pragma unroll
    for (int i = 0; i < 3; i++) {
        above->runs[i][0] = above->runs[i][1];
        above->runs[i][1] = above->runs[i][2];
        above->runs[i][2] = load_run(above->centre + (i - 1) * above->pitch + VX_LANES);
    }
#endif
}

/* One slide() before the row's first run. */
INLINE window before_row(__global const float *row, long pitch)
{
    window above = {row - (SLIDES ? 3 : 1) * VX_LANES, pitch};
    if (SLIDES) {
        slide(&above);
        slide(&above);
    }
    return above;
}

INLINE vfloat tap(window above, int dy, int dx)
{
#if SLIDES
    const vfloat here = above.runs[dy + 1][1];
    return dx == 0  ? here
           : dx < 0 ? from_left(here, above.runs[dy + 1][0])
                    : from_right(here, above.runs[dy + 1][2]);
#else
    return load_run(above.centre + dy * above.pitch + dx);
#endif
}

#elif STRATEGY == VX_BY_LAYERS

typedef struct {
    __global const float *layer;
    int y, x, height, width, wrap;
    bool is_first;
} window;

INLINE float tap(window above, int dy, int dx)
{
    const int y = above.wrap ? wrapped(above.y + dy, above.height) : above.y + dy;
    const int x = above.wrap ? wrapped(above.x + dx, above.width) : above.x + dx;
    const bool exists = !above.is_first && (uint)y < (uint)above.height && (uint)x < (uint)above.width;
    return exists ? above.layer[y * above.width + x] : OUTSIDE;
}

#else

#define TILE_PITCH (GROUP_X + 2 * REACH)
typedef __local const float *window;

INLINE float tap(window above, int dy, int dx)
{
    return above[dy * TILE_PITCH + dx];
}

#endif

#endif
