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
