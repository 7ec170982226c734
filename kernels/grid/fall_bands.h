/* `fall` on a CPU. A working row is BORDER cells, the grid's row in whole runs, and BORDER cells more. */
#define BORDER ((REACH + VX_LANES - 1) / VX_LANES * VX_LANES)
#define CELLS_EARLY 2048 /* How far ahead inputs are fetched. */

INLINE vfloat within_row(vfloat state, int x, int width)
{
    return x + LANE_INDEX < width ? state : (vfloat)(OUTSIDE);
}

INLINE void wrap_row(__global float *row, int width)
{
    for (int i = 0; i < REACH; i++) {
        row[-1 - i] = row[width - 1 - i]; /* In this order, a row narrower than REACH repeats too. */
        row[width + i] = row[i];
    }
}

/* For a band that is the whole layer. `layer` is its cell (0, 0). */
INLINE void wrap_columns(__global float *layer, const vx_fall_layout *grid)
{
    const long pitch = grid->pitch;
    for (int i = 0; i < REACH; i++)
        for (int x = -BORDER; x < pitch - BORDER; x += VX_LANES) {
            store_run(load_run(layer + (grid->height - 1 - i) * pitch + x), layer + (-1 - i) * pitch + x);
            store_run(load_run(layer + i * pitch + x), layer + (grid->height + i) * pitch + x);
        }
}

/* Row y of the state that the slab starts from, and whatever lies outside the grid in both layers. */
INLINE void start_row(const vx_fall_layout *grid, const task *job, int y, __global float *row,
                      __global float *other)
{
    const int width = grid->width;
    const bool exists = grid->wrap || (uint)y < (uint)grid->height;
    for (int x = -BORDER; x < (int)grid->pitch - BORDER; x += VX_LANES) {
        vfloat state = OUTSIDE;
        if (!exists || x < 0 || x >= width)
            store_run(state, other + x);
        else if (job->slab > 0)
            state = load_cells(job->carry_in, wrapped(y, grid->height) * width + x, grid->height * width);
        store_run(within_row(state, x, width), row + x);
    }
    if (grid->wrap)
        wrap_row(row, width);
}

INLINE void advance_row(const rule *law, const vx_fall_layout *grid, int layer, int y, bool is_owned,
                        uint soon, __global const float *above, __global float *row)
{
    const uint start = cell_index(grid, layer, y, 0);
    window view = before_row(above, grid->pitch);
    for (int x = 0; x < grid->width; x += VX_LANES) {
        slide(&view);
        vfloat result;
        expect_inputs(law, soon + x);
        const vfloat state = advance(law, layer, view, load_inputs(law, grid, start + x, y, x), &result);
        store_run(within_row(state, x, grid->width), row + x);
        if (is_owned)
            store_result(law, grid, start + x, y, x, result);
    }
    if (grid->wrap)
        wrap_row(row, grid->width);
}

INLINE void run_band(const rule *law, const vx_fall_layout *grid, const task *job, __global float *scratch)
{
    const long pitch = grid->pitch;
    const bool has_ghosts_past_edges = grid->wrap && grid->tiles > 1;
    const int low = has_ghosts_past_edges ? INT_MIN : 0,
              high = has_ghosts_past_edges ? INT_MAX : grid->height;
    const int top = job->top, bottom = min(top + grid->own_height, grid->height);
    const int first_row = max(top - grid->margin_y, low) - REACH;

    /* Both point to where cell (0, 0) would be. */
    __global float *above = scratch + BORDER - first_row * pitch;
    __global float *below = above + grid->band_cells;
    for (int y = first_row; y < min(bottom + grid->margin_y, high) + REACH; y++)
        start_row(grid, job, y, above + y * pitch, below + y * pitch);

    const int rows_early = (CELLS_EARLY + grid->width - 1) / grid->width;
    for (int step = 0; step < job->layer_count; step++) {
        const int ghost = min((job->layer_count - 1 - step) * REACH, grid->margin_y);
        const int layer = job->first_layer + step, first = max(top - ghost, low),
                  end = min(bottom + ghost, high);
        for (int y = first; y < end; y++) {
            const int soon = y + rows_early;
            advance_row(law, grid, layer, wrapped(y, grid->height), y >= top && y < bottom,
                        soon < end ? cell_index(grid, layer, soon, 0)
                                   : cell_index(grid, layer + 1, first + soon - end, 0),
                        above + y * pitch, below + y * pitch);
        }
        if (grid->wrap && grid->tiles == 1)
            wrap_columns(below, grid);
        __global float *spent = above;
        above = below;
        below = spent;
    }

    for (int y = top; y < bottom && !job->is_last; y++)
        for (int x = 0; x < grid->width; x += VX_LANES)
            store_cells(load_run(above + y * pitch + x), job->carry_out + y * grid->width + x,
                        grid->width - x);
}

/* Tasks are claimed, because a driver may deal all of a few groups to one thread. */
__kernel void fall(FALL_PARAMETERS)
{
    const rule law = MAKE_RULE;
    const vx_fall_layout layout = grid;
    for (uint turn = 0; turn <= layout.task_count; turn++) {
        const uint number = atomic_inc(counters + VX_FALL_TICKETS) - layout.first_ticket;
        if (number >= layout.task_count)
            return;
        const task job = find_task(&layout, number, carry);
        run_band(&law, &layout, &job, scratch + get_global_id(0) * 2 * layout.band_cells);
    }
}
