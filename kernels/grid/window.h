/* A cell's view of the layer above it. tap(above, dy, dx) is the state at that offset, up to REACH away;
 * past an open boundary it is OUTSIDE. Each rule defines both names first. */
#ifndef VX_GRID_WINDOW_H
#define VX_GRID_WINDOW_H

#include "grid/cells.h"

#if STRATEGY == VX_BY_BANDS

typedef struct {
    __global const float *centre;
    long pitch;
} window;

INLINE vfloat tap(window above, int dy, int dx)
{
    return load_run(above.centre + dy * above.pitch + dx);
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
