/* Counts particles in the cells of a grid. */
#include "points/triples.h"

#if VX_LANES == 1
#define edge_at(edges, cell) (edges)[cell]
#else
INLINE vfloat edge_at(__global const float *edges, vint cell)
{
    int cells[VX_LANES];
    float values[VX_LANES];
    store_lanes(cell, cells);
#pragma unroll
    for (int lane = 0; lane < VX_LANES; lane++)
        values[lane] = edges[cells[lane]];
    return load_lanes(values);
}
#endif

/* The cell i with edges[i] <= x < edges[i + 1]. Arithmetic guesses, and the edges decide. Lanes with no such
 * cell are struck from `inside`. */
INLINE vuint find_cell(vfloat x, __global const float *edges, int cells, float cells_per_length,
                       vmask *inside)
{
    *inside &= (x >= edges[0]) & (x < edges[cells]);
    const vfloat guess = *inside ? (x - edges[0]) * cells_per_length : (vfloat)0;
    vint cell = to_vint(guess < (float)(cells - 1) ? guess : (vfloat)(cells - 1));
    for (int turn = 0; turn < cells; turn++) {
        const vmask below = *inside & (x < edge_at(edges, cell)),
                    above = *inside & (x >= edge_at(edges + 1, cell));
        if (!vany(below | above))
            break;
        cell = below ? cell - 1 : above ? cell + 1 : cell;
    }
    return as_vuint(cell);
}

/* Each work-item takes `run` particles. With `own_cells` it has that many counters to itself, else all share.
 * `edges` holds those of x, then y, then z. */
__kernel void count_particles(__global const float *positions, uint first, uint count, uint run,
                              __global const float *edges, int4 cells, float4 cells_per_length,
                              __global uint *counters, uint own_cells)
{
    __global const float *y_edges = edges + cells.x + 1, *z_edges = y_edges + cells.y + 1;
    counters += get_global_id(0) * own_cells;
    const uint start = get_global_id(0) * run, end = min(start + run, count);
    for (uint row = start; row < end; row += VX_LANES) {
        const triples place = to_columns(load_rows(positions, (size_t)first + row, end - row));
        vmask inside = LANE_INDEX < (int)(end - row);
        const vuint x = find_cell(place.x, edges, cells.x, cells_per_length.x, &inside);
        const vuint y = find_cell(place.y, y_edges, cells.y, cells_per_length.y, &inside);
        const vuint z = find_cell(place.z, z_edges, cells.z, cells_per_length.z, &inside);

        uint found[VX_LANES], counted[VX_LANES];
        store_lanes(inside ? (z * (uint)cells.y + y) * (uint)cells.x + x : (vuint)0, found);
        store_lanes(inside ? (vuint)1 : (vuint)0, counted);
        for (int lane = 0; lane < VX_LANES; lane++) {
            if (own_cells)
                counters[found[lane]] += counted[lane];
            else if (counted[lane])
                atomic_inc(&counters[found[lane]]);
        }
    }
}

/* `totals` gets the bits of floats, and may be `counters` where there is one copy. */
__kernel void sum_counters(__global const uint *counters, uint copies, uint cells, __global uint *totals)
{
    const size_t cell = get_global_id(0);
    if (cell >= cells)
        return;
    uint total = 0;
    for (uint copy = 0; copy < copies; copy++)
        total += counters[(size_t)copy * cells + cell];
    totals[cell] = as_uint((float)total);
}
