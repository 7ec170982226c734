/* `settle` on a GPU. A work-group holds a block in local memory, and each work-item sweeps one line of it
 * forwards and backwards along x, then one along y, then one along z. */

#define PITCH (VX_BLOCK + 1) /* Spreads the lines along x over the memory banks. */

typedef struct {
    int local_start, local_step; /* In the group's copy. */
    uint start, step;            /* In a block. */
    bool exists;                 /* A flat block has fewer lines, */
    int length;                  /* and shorter ones. */
} line;

INLINE line find_line(const vx_flood_layout *grid, int axis)
{
    const uint a = get_local_id(0) % VX_BLOCK, b = get_local_id(0) / VX_BLOCK;
    const uint x = axis == 0 ? 0 : a, y = axis == 0 ? a : axis == 1 ? 0 : b, z = axis == 2 ? 0 : b;
    const uint plane = grid->block_height * VX_BLOCK;
    const line path = {(z * VX_BLOCK + y) * PITCH + x,
                       axis == 0   ? 1
                       : axis == 1 ? PITCH
                                   : VX_BLOCK * PITCH,
                       z * plane + y * VX_BLOCK + x,
                       axis == 0   ? 1
                       : axis == 1 ? VX_BLOCK
                                   : plane,
                       y < grid->block_height && z < grid->block_depth,
                       axis == 0   ? VX_BLOCK
                       : axis == 1 ? grid->block_height
                                   : grid->block_depth};
    return path;
}

/* The cell of the neighbouring block that the line runs into. */
INLINE size_t cell_past(const vx_flood_layout *grid, const uint neighbours[6], int face)
{
    const line path = find_line(grid, face / 2);
    if (!path.exists)
        return block_start(grid, grid->block_count);
    return block_start(grid, neighbours[face]) + path.start + (face % 2 ? (path.length - 1) * path.step : 0);
}

INLINE bool sweep_line(const vx_flood_layout *grid, __local float *cells, __global const float *limits,
                       size_t start, int axis, const float past[6])
{
    const line path = find_line(grid, axis);
    if (!path.exists)
        return false;
    float values[VX_BLOCK], limit[VX_BLOCK], from = past[2 * axis + 1];
    bool has_changed = false;
#pragma unroll
    for (int i = 0; i < VX_BLOCK; i++) {
        const float held = cells[path.local_start + i * path.local_step];
        limit[i] = limit_at(limits, start + path.start + min(i, path.length - 1) * path.step);
        const float offered = offer(grid, from, 2 * axis, limit[i]);
        has_changed |= offered BEATS held;
        from = values[i] = better(held, offered);
    }
    from = past[2 * axis];
#pragma unroll
    for (int i = VX_BLOCK - 1; i >= 0; i--) {
        const float offered = offer(grid, from, 2 * axis + 1, limit[i]);
        has_changed |= offered BEATS values[i];
        from = values[i] = better(values[i], offered);
    }
    if (has_changed) {
#pragma unroll
        for (int i = 0; i < VX_BLOCK; i++)
            cells[path.local_start + i * path.local_step] = values[i];
    }
    return has_changed;
}

__kernel __attribute__((reqd_work_group_size(VX_BLOCK * VX_BLOCK, 1, 1))) void settle(SETTLE_PARAMETERS)
{
    __local float cells[VX_BLOCK * VX_BLOCK * PITCH];
    __local uint sweeps_with_change, woken_faces, is_abandoned;
    const vx_flood_layout grid = layout;
    const uint item = get_local_id(0), count = state[VX_FLOOD_COUNTS + grid.round % 3];
    const line column = find_line(&grid, 2);
    if (get_global_id(0) == 0)
        state[VX_FLOOD_COUNTS + (grid.round + 2) % 3] = 0;

    for (uint turn = get_group_id(0); turn < count; turn += get_num_groups(0)) {
        const uint block = round_list(&grid, state, grid.round)[turn];
        const size_t start = block_start(&grid, block);
        uint neighbours[6];
        find_neighbours(&grid, block, neighbours);
        float past[6];
#pragma unroll
        for (int face = 0; face < 6; face++)
            past[face] = blocks[cell_past(&grid, neighbours, face)];
#pragma unroll
        for (int z = 0; z < VX_BLOCK; z++)
            cells[column.local_start + z * column.local_step] =
                column.exists && z < column.length ? blocks[start + column.start + z * column.step] : NAN;
        if (item == 0) {
            sweeps_with_change = woken_faces = 0;
            is_abandoned = state[VX_FLOOD_RESTLESS];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        uint sweeps = 0;
        do {
            bool has_changed = sweep_line(&grid, cells, limits, start, 0, past);
            barrier(CLK_LOCAL_MEM_FENCE);
            has_changed |= sweep_line(&grid, cells, limits, start, 1, past);
            barrier(CLK_LOCAL_MEM_FENCE);
            has_changed |= sweep_line(&grid, cells, limits, start, 2, past);
            sweeps++;
            if (has_changed)
                sweeps_with_change = sweeps; /* All write the same. */
            barrier(CLK_LOCAL_MEM_FENCE);
        } while (sweeps_with_change == sweeps && sweeps < VX_FLOOD_MAX_SWEEPS && !is_abandoned);

        if (sweeps_with_change != 0) {
#pragma unroll
            for (int z = 0; z < VX_BLOCK; z++)
                if (column.exists && z < column.length)
                    blocks[start + column.start + z * column.step] =
                        cells[column.local_start + z * column.local_step];
            uint faces = 0;
#pragma unroll
            for (int face = 0; face < 6; face++) {
                const line path = find_line(&grid, face / 2);
                const float end = cells[path.local_start + (face % 2 ? 0 : (VX_BLOCK - 1) * path.local_step)];
                const float limit = limit_at(limits, cell_past(&grid, neighbours, face));
                faces |= (offer(&grid, end, face, limit) BEATS past[face]) << face;
            }
            if (faces)
                atomic_or(&woken_faces, faces);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint woken = grid.block_count; /* Six work-items queue a neighbour each, so their waits overlap. */
#pragma unroll
        for (int face = 0; face < 6; face++)
            woken = item == face && woken_faces >> face & 1 ? neighbours[face] : woken;
        if (woken != grid.block_count)
            enqueue(&grid, state, woken, grid.round + 1);
        if (item == VX_BLOCK * VX_BLOCK - 1) {
            dequeue(state, block, sweeps_with_change != 0);
            if (sweeps_with_change == VX_FLOOD_MAX_SWEEPS)
                atomic_or(state + VX_FLOOD_RESTLESS, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
