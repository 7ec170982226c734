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

typedef struct {
    uint changed_in[3], woken_faces, is_abandoned;
    uint ticket, count;
} group_state;

/* Runs this slot's share of the `count` blocks of a round. */
INLINE void run_slot(const vx_flood_layout *grid, __global float *blocks, __global const float *limits,
                     flood_state state, uint round, uint count, uint slot, __local float *cells,
                     __local group_state *group)
{
    volatile __global const float *fresh =
        blocks; /* Another compute unit may have written it in this launch. */
    const uint item = get_local_id(0);
    const line column = find_line(grid, 2);
    if (item == 0 && slot == 0 && (count != 0 || !grid->chained_rounds))
        state[VX_FLOOD_COUNTS + (round + 2) % 3] = 0;

    for (uint turn = slot; turn < count; turn += get_num_groups(0)) {
        const uint block = round_list(grid, state, round)[turn];
        const size_t start = block_start(grid, block);
        uint neighbours[6];
        find_neighbours(grid, block, neighbours);
        float past[6];
#pragma unroll
        for (int face = 0; face < 6; face++)
            past[face] = fresh[cell_past(grid, neighbours, face)];
#pragma unroll
        for (int z = 0; z < VX_BLOCK; z++)
            cells[column.local_start + z * column.local_step] =
                column.exists && z < column.length ? fresh[start + column.start + z * column.step] : NAN;
        if (item == 0) {
            group->changed_in[0] = group->changed_in[1] = group->changed_in[2] = group->woken_faces = 0;
            group->is_abandoned = state[VX_FLOOD_RESTLESS];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        /* The block is at rest once three sweeps in a row, one along each axis, have changed nothing. */
        uint sweeps = 0, last_change = 0;
#define SWEEP(axis)                                                                                          \
    sweeps++;                                                                                                \
    if (sweeps <= last_change + 3 && sweep_line(grid, cells, limits, start, axis, past))                     \
        group->changed_in[axis] = sweeps; /* All write the same. */                                          \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
    last_change = max(last_change, group->changed_in[axis])
        do {
            SWEEP(0);
            SWEEP(1);
            SWEEP(2);
        } while (sweeps < last_change + 3 && sweeps < 3 * VX_FLOOD_MAX_SWEEPS && !group->is_abandoned);

        if (last_change != 0) {
#pragma unroll
            for (int z = 0; z < VX_BLOCK; z++)
                if (column.exists && z < column.length)
                    blocks[start + column.start + z * column.step] =
                        cells[column.local_start + z * column.local_step];
            uint faces = 0;
#pragma unroll
            for (int face = 0; face < 6; face++) {
                const line path = find_line(grid, face / 2);
                const float end = cells[path.local_start + (face % 2 ? 0 : (VX_BLOCK - 1) * path.local_step)];
                const float limit = limit_at(limits, cell_past(grid, neighbours, face));
                faces |= (offer(grid, end, face, limit) BEATS past[face]) << face;
            }
            if (faces)
                atomic_or(&group->woken_faces, faces);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint woken = grid->block_count; /* Six work-items queue a neighbour each, so their waits overlap. */
#pragma unroll
        for (int face = 0; face < 6; face++)
            woken = item == face && group->woken_faces >> face & 1 ? neighbours[face] : woken;
        if (woken != grid->block_count)
            enqueue(grid, state, woken, round + 1);
        if (item == VX_BLOCK * VX_BLOCK - 1) {
            dequeue(state, block, last_change != 0);
            if (last_change > 3 * (VX_FLOOD_MAX_SWEEPS - 1))
                atomic_or(state + VX_FLOOD_RESTLESS, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Claims the next slot of a chain of rounds, and waits for the round before. Tickets go out in order, so
 * whoever is waited for is running. The count is 0 once the chain has ended. */
INLINE void claim_slot(const vx_flood_layout *grid, flood_state state, __local group_state *group)
{
    const uint ticket = atomic_inc(state + VX_FLOOD_TICKETS), done = ticket / get_num_groups(0);
    while (state[VX_FLOOD_FINISHED] < done * get_num_groups(0) && state[VX_FLOOD_ROUND] == 0) {
    }
    fence_device();
    const uint count = state[VX_FLOOD_COUNTS + (grid->round + done) % 3], end = state[VX_FLOOD_ROUND];
    const bool ends = end != 0 || count == 0 || count > grid->few_blocks || done >= grid->chained_rounds;
    /* Nothing changes the count of a round that is not run, so all its slots agree. */
    if (ends && end == 0)
        atomic_cmpxchg(state + VX_FLOOD_ROUND, 0, done + 1);
    group->ticket = ticket, group->count = ends ? 0 : count;
}

__kernel __attribute__((reqd_work_group_size(VX_BLOCK * VX_BLOCK, 1, 1))) void settle(SETTLE_PARAMETERS)
{
    __local float cells[VX_BLOCK * VX_BLOCK * PITCH];
    __local group_state group;
    const vx_flood_layout grid = layout;
    const uint slots = get_num_groups(0);
    uint count;
    do {
        if (get_local_id(0) == 0 && grid.chained_rounds)
            claim_slot(&grid, state, &group);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const uint ticket = grid.chained_rounds ? group.ticket : get_group_id(0);
        count = grid.chained_rounds ? group.count : state[VX_FLOOD_COUNTS + grid.round % 3];
        run_slot(&grid, blocks, limits, state, grid.round + ticket / slots, count, ticket % slots, cells,
                 &group);
        if (grid.chained_rounds)
            fence_device();
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 0 && grid.chained_rounds && count != 0)
            atomic_inc(state + VX_FLOOD_FINISHED);
    } while (grid.chained_rounds && count != 0);
}
