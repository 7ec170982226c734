/* `fall` on a GPU. A work-item has ROWS cells of one column, and reads their inputs AHEAD layers early,
 * because a layer takes far less time than a load from global memory. */
#define TILE_HEIGHT (GROUP_Y * ROWS)
#define TILE_CELLS ((TILE_HEIGHT + 2 * REACH) * TILE_PITCH)

#if STRATEGY == VX_BY_EXCHANGE

/* Tens of seconds. A CPU, which runs this only in tests, polls its own cache. */
#ifdef NVIDIA
#define MAX_POLLS (1ul << 26)
#else
#define MAX_POLLS (1ul << 35)
#endif

/* Waits for the slab above in the rows of tiles nearby. Tasks are claimed in order from a counter, so each
 * one that is waited for has started, and the earliest unfinished one never waits. The same wait keeps this
 * task from overwriting a carry that its neighbours have yet to read. */
INLINE void await_neighbours(const vx_fall_layout *grid, const task *job, volatile __global uint *counters,
                             int item)
{
    const int tile_rows = grid->tiles / grid->tiles_across;
    for (int i = item; i <= 2 * grid->span; i += GROUP_X * GROUP_Y) {
        const int near = job->tile_row - grid->span + i;
        const int row = grid->wrap ? wrapped(near, tile_rows) : clamp(near, 0, tile_rows - 1);
        for (ulong polls = 1; counters[VX_FALL_FINISHED + row] < job->slab * grid->tiles_across; polls++)
            if (polls % 1024 == 0 && (polls == MAX_POLLS || counters[VX_FALL_STALLED])) {
                counters[VX_FALL_STALLED] = 1;
                break;
            }
        fence_device();
    }
}

#endif

INLINE float carried(const vx_fall_layout *grid, const task *job, int y, int x)
{
    if (grid->wrap) {
        y = wrapped(y, grid->height);
        x = wrapped(x, grid->width);
    }
    const bool exists = job->slab > 0 && (uint)y < (uint)grid->height && (uint)x < (uint)grid->width;
    /* Volatile, to pass by caches that are not coherent between groups. */
    return exists ? ((volatile __global const float *)job->carry_in)[y * grid->width + x] : OUTSIDE;
}

__kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void fall(FALL_PARAMETERS)
{
    __local float working[2 * TILE_CELLS];
    const int column = get_local_id(0), first_row = get_local_id(1) * ROWS;
    const int item = get_local_id(1) * GROUP_X + column;
    const rule law = MAKE_RULE;
#if STRATEGY == VX_BY_EXCHANGE
    __local uint ticket;
    if (item == 0)
        ticket = atomic_inc(counters + VX_FALL_TICKETS) - grid.first_ticket;
    barrier(CLK_LOCAL_MEM_FENCE);
    const task job = find_task(&grid, ticket, carry);
#else
    const task job = find_task(&grid, get_group_id(0), carry);
#endif

    /* Cells outside the grid read the inputs of the nearest cell inside, and drop them. */
    const int top = job.top - grid.margin_y, left = job.left - grid.margin_x;
    const int x = grid.wrap ? wrapped(left + column, grid.width) : clamp(left + column, 0, grid.width - 1);
    int y[ROWS];
    bool exists[ROWS], is_owned[ROWS];
    inputs early[AHEAD][ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int row = top + first_row + r;
        y[r] = grid.wrap ? wrapped(row, grid.height) : clamp(row, 0, grid.height - 1);
        const bool is_inside = y[r] == row && x == left + column;
        exists[r] = is_inside || grid.wrap;
        is_owned[r] =
            is_inside && (uint)(row - job.top) < grid.own_height && (uint)(x - job.left) < grid.own_width;
#pragma unroll
        for (int a = 0; a < AHEAD; a++) {
            const int layer = job.first_layer + min(a, job.layer_count - 1);
            early[a][r] = load_inputs(&law, &grid, cell_index(&grid, layer, y[r], x), y[r], x);
        }
    }

#if STRATEGY == VX_BY_EXCHANGE
    await_neighbours(&grid, &job, counters, item);
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    enum { ITEMS = GROUP_X * GROUP_Y, TURNS = (TILE_CELLS + ITEMS - 1) / ITEMS };
    float start[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const int i = min(item + turn * ITEMS, TILE_CELLS - 1);
        start[turn] = carried(&grid, &job, top - REACH + i / TILE_PITCH, left - REACH + i % TILE_PITCH);
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const int i = item + turn * ITEMS;
        if (i < TILE_CELLS)
            working[i] = working[TILE_CELLS + i] = start[turn];
    }

    const int place = (first_row + REACH) * TILE_PITCH + column + REACH;
    float state[ROWS];
    for (int done = 0; done < job.layer_count; done += AHEAD) {
#pragma unroll
        for (int a = 0; a < AHEAD; a++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            const int step = done + a, layer = job.first_layer + step;
            if (step < job.layer_count) {
                const int side = (AHEAD % 2 == 0 ? a : step) & 1;
                float result[ROWS];
#pragma unroll
                for (int r = 0; r < ROWS; r++)
                    state[r] = advance(&law, layer, working + side * TILE_CELLS + place + r * TILE_PITCH,
                                       early[a][r], &result[r]);
#pragma unroll
                for (int r = 0; r < ROWS; r++) {
                    const uint index = cell_index(&grid, layer, y[r], x);
                    working[(1 - side) * TILE_CELLS + place + r * TILE_PITCH] =
                        exists[r] ? state[r] : OUTSIDE;
                    if (is_owned[r])
                        store_result(&law, &grid, index, y[r], x, result[r]);
                    if (step + AHEAD < job.layer_count)
                        early[a][r] = load_inputs(&law, &grid, index + AHEAD * grid.layer_stride, y[r], x);
                }
            }
        }
    }

#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (is_owned[r] && !job.is_last)
            job.carry_out[y[r] * grid.width + x] = state[r];
#if STRATEGY == VX_BY_EXCHANGE
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (item == 0) {
        fence_device();
        atomic_inc(counters + VX_FALL_FINISHED + job.tile_row);
    }
#endif
}
