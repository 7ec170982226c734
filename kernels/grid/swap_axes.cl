/* to[plane, x, y] = from[plane, y, x], in squares of SQUARE cells a side. */
#include "grid/cells.h"

#define SQUARE (VX_LANES == 1 ? 32 : VX_LANES)
#define GROUP_ROWS 8

__kernel void swap_axes(__global const float *restrict from, __global float *restrict to, uint height,
                        uint width, uint cells)
{
    const uint across = (width + SQUARE - 1) / SQUARE, down = (height + SQUARE - 1) / SQUARE;
    const uint square = get_group_id(0);
    const uint left = square % across * SQUARE, top = square / across % down * SQUARE;
    const uint plane = square / across / down * height * width;
#if VX_LANES == 1
    __local float held[SQUARE][SQUARE + 1];
    const uint column = get_local_id(0);
    for (uint row = get_local_id(1); row < SQUARE; row += GROUP_ROWS)
        if (top + row < height && left + column < width)
            held[row][column] = from[plane + (top + row) * width + left + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = get_local_id(1); row < SQUARE; row += GROUP_ROWS)
        if (left + row < width && top + column < height)
            to[plane + (left + row) * height + top + column] = held[column][row];
#else
    vfloat rows[SQUARE], dealt[SQUARE];
#pragma unroll
    for (uint i = 0; i < SQUARE; i++) {
        const uint index = plane + min(top + i, height - 1) * width + left;
        fetch_early(from, index + SQUARE * width);
        rows[i] = load_cells(from, index, cells);
    }
    /* Each deal rotates the bits of (row, column) by one place. */
#pragma unroll
    for (uint bit = 1; bit < SQUARE; bit *= 2) {
#pragma unroll
        for (uint i = 0; i < SQUARE / 2; i++) {
            dealt[i] = (vfloat)(rows[2 * i].even, rows[2 * i + 1].even);
            dealt[SQUARE / 2 + i] = (vfloat)(rows[2 * i].odd, rows[2 * i + 1].odd);
        }
#pragma unroll
        for (uint i = 0; i < SQUARE; i++)
            rows[i] = dealt[i];
    }
#pragma unroll
    for (uint i = 0; i < SQUARE; i++)
        if (left + i < width)
            stream_cells(rows[i], to + plane + (left + i) * height + top, height - top, cells);
#endif
}
