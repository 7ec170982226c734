/* `settle` on a CPU. A row of a block is one vector, and only rows that may change are visited. */

typedef struct {
    const vx_flood_layout *grid;
    __global float *blocks;
    __global const float *limits;
    size_t start, past[6];    /* Of this block and of its neighbours. */
    uint stale[VX_BLOCK + 2]; /* Plane z is word z + 1, and row y is bit y + 1: the rim is the neighbours'. */
    uint stale_beside[2][VX_BLOCK]; /* In the blocks at +x and -x. */
} visit;

INLINE bool improves(const visit *block, vfloat from, int move, size_t index, vfloat held)
{
    return vany(offer(block->grid, from, move, limit_at(block->limits, index)) BEATS held);
}

INLINE bool update_row(visit *block, uint z, uint y)
{
    const vx_flood_layout *grid = block->grid;
    const uint plane = grid->block_height * VX_BLOCK, offset = z * plane + y * VX_BLOCK;
    const size_t own = block->start + offset;
    const size_t beside[6] = {
        block->past[0] + offset,
        block->past[1] + offset,
        y + 1 < grid->block_height ? own + VX_BLOCK : block->past[2] + z * plane,
        y > 0 ? own - VX_BLOCK : block->past[3] + (z + 1) * plane - VX_BLOCK,
        z + 1 < grid->block_depth ? own + plane : block->past[4] + y * VX_BLOCK,
        z > 0 ? own - plane : block->past[5] + (grid->block_depth - 1) * plane + y * VX_BLOCK,
    };
    fetch_early(block->blocks + own, 2 * plane);
    fetch_early(block->blocks + beside[0], plane);
    fetch_early(block->blocks + beside[1], plane);
    const vfloat before = load_run(block->blocks + own), limit = limit_at(block->limits, own);
    vfloat row = before, near[6];
#pragma unroll
    for (int face = 0; face < 6; face++)
        near[face] = load_run(block->blocks + beside[face]);
#pragma unroll
    for (int face = 2; face < 6; face++)
        row = better(row, offer(grid, near[face], face ^ 1, limit));

    /* Two steps for each test, which is hard to predict. */
    bool is_moving = true;
    for (int steps = 0; steps <= VX_BLOCK && is_moving; steps += 2) {
        vfloat last;
#pragma unroll
        for (int i = 0; i < 2; i++) {
            last = row;
            row = better(better(row, offer(grid, from_left(last, near[1]), 0, limit)),
                         offer(grid, from_right(last, near[0]), 1, limit));
        }
        is_moving = vany(row BEATS last);
    }
    if (!vany(row BEATS before))
        return false;
    store_run(row, block->blocks + own);

    block->stale[z + 1] |= (uint)is_moving << (y + 1) |
                           (uint)improves(block, row, 2, beside[2], near[2]) << (y + 2) |
                           (uint)improves(block, row, 3, beside[3], near[3]) << y;
    block->stale[z + 2] |= (uint)improves(block, row, 4, beside[4], near[4]) << (y + 1);
    block->stale[z] |= (uint)improves(block, row, 5, beside[5], near[5]) << (y + 1);
    block->stale_beside[0][z] |= (uint)improves(block, from_left(NAN, row), 0, beside[0], near[0]) << y;
    block->stale_beside[1][z] |= (uint)improves(block, from_right(NAN, row), 1, beside[1], near[1]) << y;
    return true;
}

/* Other blocks of this round may mark the same neighbour. */
INLINE bool mark(const vx_flood_layout *grid, flood_state state, uint block, uint z, uint rows)
{
    if (rows)
        atomic_or(stale_rows(grid, state, block) + z, rows);
    return rows != 0;
}

INLINE void wake_neighbours(const visit *block, flood_state state, const uint neighbours[6], uint round)
{
    const vx_flood_layout *grid = block->grid;
    const uint height = grid->block_height, depth = grid->block_depth;
    bool is_woken[6] = {false,
                        false,
                        false,
                        false,
                        mark(grid, state, neighbours[4], 0, block->stale[depth + 1] >> 1),
                        mark(grid, state, neighbours[5], depth - 1, block->stale[0] >> 1)};
    for (uint z = 0; z < depth; z++) {
        is_woken[0] |= mark(grid, state, neighbours[0], z, block->stale_beside[0][z]);
        is_woken[1] |= mark(grid, state, neighbours[1], z, block->stale_beside[1][z]);
        is_woken[2] |= mark(grid, state, neighbours[2], z, block->stale[z + 1] >> (height + 1));
        is_woken[3] |= mark(grid, state, neighbours[3], z, (block->stale[z + 1] & 1) << (height - 1));
    }
    for (int face = 0; face < 6; face++)
        if (is_woken[face])
            enqueue(grid, state, neighbours[face], round + 1);
}

INLINE void settle_block(const vx_flood_layout *grid, __global float *blocks, __global const float *limits,
                         flood_state state, uint index, uint round)
{
    visit block = {grid, blocks, limits, block_start(grid, index)};
    uint neighbours[6];
    find_neighbours(grid, index, neighbours);
    for (int face = 0; face < 6; face++)
        block.past[face] = block_start(grid, neighbours[face]);
    const uint depth = grid->block_depth, own_rows = ((1u << grid->block_height) - 1) << 1;
    for (uint z = 0; z < depth; z++) {
        block.stale[z + 1] = stale_rows(grid, state, index)[z] << 1;
        stale_rows(grid, state, index)[z] = 0;
    }

    /* Sweeps go forwards and backwards in turn, and take up the rows that become stale ahead of them. */
    bool has_changed = false, is_moving = true;
    for (int sweep = 0; sweep < VX_FLOOD_MAX_SWEEPS && is_moving; sweep++) {
        const bool is_forward = sweep % 2 == 0;
        is_moving = false;
        for (uint i = 0; i < depth; i++) {
            const uint z = is_forward ? i : depth - 1 - i;
            for (uint ahead = own_rows, rows; (rows = block.stale[z + 1] & ahead) != 0;) {
                const uint place = 31 - clz(is_forward ? rows & -rows : rows), bit = 1u << place;
                ahead &= is_forward ? -2 * bit : bit - 1;
                block.stale[z + 1] ^= bit;
                is_moving |= update_row(&block, z, place - 1);
            }
        }
        has_changed |= is_moving;
    }
    if (is_moving)
        state[VX_FLOOD_RESTLESS] = 1;
    dequeue(state, index, has_changed);
    if (has_changed)
        wake_neighbours(&block, state, neighbours, round);
}

/* Several work-items claim the blocks of one round. One alone goes on for as long as rounds are small. */
__kernel void settle(SETTLE_PARAMETERS)
{
    const vx_flood_layout grid = layout;
    const bool is_alone = get_global_size(0) == 1;
    uint round = grid.round, count = state[VX_FLOOD_COUNTS + round % 3], visits = 0;
    do {
        if (get_global_id(0) == 0)
            state[VX_FLOOD_COUNTS + (round + 2) % 3] = 0;
        for (uint turn = 0; turn < count && !state[VX_FLOOD_RESTLESS]; turn++) {
            const uint item =
                is_alone ? turn : grid.first_item + atomic_inc(state + VX_FLOOD_TICKETS) - grid.first_ticket;
            if (item >= min(count, grid.item_limit))
                break;
            settle_block(&grid, blocks, limits, state, round_list(&grid, state, round)[item], round);
        }
        visits += count;
        count = state[VX_FLOOD_COUNTS + ++round % 3];
    } while (is_alone && count != 0 && count <= grid.few_blocks && visits < grid.item_limit);
    if (is_alone)
        state[VX_FLOOD_ROUND] = round;
}
