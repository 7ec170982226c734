/* Counts particles in the cells of a grid. */

/* The cell i with edges[i] <= x < edges[i + 1], for an x inside. Arithmetic guesses and the edges decide. */
static int find_cell(float x, __global const float *edges, int cells, float cells_per_length)
{
    const float guess = (x - edges[0]) * cells_per_length;
    int cell = guess < (float)(cells - 1) ? (int)guess : cells - 1;
    while (cell > 0 && x < edges[cell])
        cell--;
    while (cell < cells - 1 && x >= edges[cell + 1])
        cell++;
    return cell;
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
    for (uint i = start; i < end; i++) {
        __global const float *place = positions + 3 * ((size_t)first + i);
        const float x = place[0], y = place[1], z = place[2];
        if (!(x >= edges[0] && x < edges[cells.x] && y >= y_edges[0] && y < y_edges[cells.y] &&
              z >= z_edges[0] && z < z_edges[cells.z]))
            continue;
        const size_t layer = find_cell(z, z_edges, cells.z, cells_per_length.z);
        const size_t row = layer * cells.y + find_cell(y, y_edges, cells.y, cells_per_length.y);
        const size_t cell = row * cells.x + find_cell(x, edges, cells.x, cells_per_length.x);
        if (own_cells)
            counters[cell]++;
        else
            atomic_inc(&counters[cell]);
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
