/* From swept light to the bytes of the light volume. */
#include "volume/light_cells.h"

/* Stores `gain` times the light as byte `kind` of each cell. What is seen of a solid is its skin, so a cell
 * leans towards its brightest neighbour as far as it is opaque. The grid's outermost cells are empty. */
__kernel void store_light(vx_light_cells cells, int kind, float gain,
                          __global const float *restrict extinction, __global const float *restrict light,
                          __global uchar *restrict grid)
{
    const int strides[3] = {1, cells.size[0], cells.size[0] * cells.size[1]};
    FOR_CELLS (cells, 1, x, y, z) {
        const int index = CELL_INDEX(cells, x, y, z);
        const float depth = extinction[index];
        float level = light[index];
        if (depth > 0.0f) {
            float brightest = level;
            for (int i = 0; i < 6; i++) {
                const int beside = index + (i % 2 ? strides[i / 2] : -strides[i / 2]);
                const float other = light[clamp(beside, 0, strides[2] * cells.size[2] - 1)];
                brightest = other > brightest ? other : brightest;
            }
            level += (brightest - level) * (depth < 1.0f ? depth : 1.0f);
        }
        level *= gain;
        grid[2 * index + kind] = (uchar)((level < 1.0f ? level : 1.0f) * 255.0f + 0.5f);
    }
}

/* Copies the light volume, with its direct light cut to what surfaces have `passed`. That is known at the
 * cells' centres alone, so a binomial filter takes the steps out of its edges. */
__kernel void add_shadows(vx_light_cells cells, __global const float *restrict passed,
                          __global const uchar *restrict grid, __global uchar *restrict shadowed)
{
    FOR_CELLS (cells, 1, x, y, z) {
        const int left = x > 0 ? -1 : 0, right = x + 1 < cells.size[0] ? 1 : 0;
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < 9; i++) {
            __global const float *row =
                passed + CELL_INDEX(cells, x, clamp(y + i % 3 - 1, 0, cells.size[1] - 1),
                                    clamp(z + i / 3 - 1, 0, cells.size[2] - 1));
            sum += (row[left] + 2.0f * row[0] + row[right]) * ((1 + i % 3 % 2) * (1 + i / 3 % 2) / 64.0f);
        }
        const int place = 2 * CELL_INDEX(cells, x, y, z);
        shadowed[place + VX_DIRECT] = (uchar)(grid[place + VX_DIRECT] * sum + 0.5f);
        shadowed[place + VX_AMBIENT] = grid[place + VX_AMBIENT];
    }
}
