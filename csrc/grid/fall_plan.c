#include "grid/fall_plan.h"

#include "base/memory.h"

#include <math.h>

enum {
    MAX_BAND_CELLS =
        1 << 26,         /* Beyond this, only for rows of millions of cells, bands cost too much memory. */
    SHARED_CELLS = 8192, /* A smaller layer is not worth sharing between cores. */
    MAX_DEPTH = 1 << 20,
};

static vx_fall_layout view_as_layers(const vx_fall *fall)
{
    const uint32_t *size = fall->size;
    const uint32_t strides[3] = {1, size[0], size[0] * size[1]};
    const int across = 3 - fall->axis;
    return (vx_fall_layout){
        .layers = (int)size[fall->axis],
        .height = fall->before[0] + (int)size[across] + fall->after[0],
        .width = fall->before[1] + (int)size[0] + fall->after[1],
        .origin = (fall->reverse ? (size[fall->axis] - 1) * strides[fall->axis] : 0) -
                  (uint32_t)fall->before[0] * strides[across] - (uint32_t)fall->before[1],
        .layer_stride = fall->reverse ? 0 - strides[fall->axis] : strides[fall->axis],
        .row_stride = strides[across],
        .cells = strides[2] * size[2],
        .wrap = fall->wrap,
    };
}

/* The depth of a slab whose ghost zone is about this wide. */
static int depth_for_margin(int margin, int reach)
{
    return reach == 0 ? MAX_DEPTH : 1 + margin / reach;
}

static int bounded_depth(int depth, const vx_fall *fall, size_t tile_cells)
{
    /* Even a tiny layer has a fixed cost. */
    const size_t layer_work = VX_MAX(vx_times(tile_cells + 256, fall->cell_cost), 1);
    return (int)VX_CLAMP(VX_UNIT_WORK / layer_work, 1, (size_t)depth);
}

static bool cut_into_bands(const vx_device_info *device, const vx_fall *fall, vx_fall_plan *plan,
                           vx_fall_layout *grid)
{
    const size_t reach = (size_t)fall->reach, height = (size_t)grid->height;
    const size_t pitch =
        vx_round_up((size_t)grid->width, device->lanes) + 2 * vx_round_up(reach, device->lanes);
    if (plan->rows == 0) {
        const bool is_shared = height * pitch * fall->cell_cost >= (size_t)SHARED_CELLS * 16 &&
                               (size_t)grid->cells * fall->cell_cost >= 1 << 21;
        const size_t cores = is_shared ? VX_MAX(device->compute_units, 1) : 1;
        /* Two working layers may fill half of one core's share of the cache. */
        const size_t cached_cells = (size_t)VX_CLAMP(device->cache_size / cores / 16, 1 << 16, 1 << 20);
        const size_t most_cells = VX_MIN(cached_cells, VX_UNIT_WORK / fall->cell_cost);
        const size_t most_rows = VX_MAX(most_cells / pitch, 8);
        const size_t bands = vx_round_up(vx_ceil_div(height, most_rows), cores);
        plan->rows = (int)vx_ceil_div(height, bands);
    }
    plan->rows = VX_MIN(plan->rows, grid->height);
    const bool is_whole = plan->rows == grid->height;
    if (plan->depth == 0) {
        /* Ghosts cost in proportion to the margin, and launches and carries in inverse proportion. */
        const int margin = fall->cell_cost > 100 ? plan->rows / 16 : (int)sqrt(3.0 * plan->rows);
        const int depth = is_whole ? MAX_DEPTH : depth_for_margin(margin, fall->reach);
        plan->depth = bounded_depth(depth, fall, (size_t)plan->rows * pitch);
    }
    grid->depth = VX_MIN(plan->depth, grid->layers);
    grid->own_height = plan->rows;
    grid->own_width = grid->width;
    grid->margin_y = is_whole ? 0 : (grid->depth - 1) * fall->reach;
    const size_t cells = vx_times((size_t)plan->rows + 2 * ((size_t)grid->margin_y + reach), pitch);
    grid->pitch = (unsigned)pitch;
    grid->band_cells = (unsigned)cells;
    plan->group_x = plan->group_y = 1;
    return cells <= MAX_BAND_CELLS;
}

static void choose_tile(const vx_device_info *device, const vx_fall *fall, const vx_fall_layout *grid,
                        size_t max_group, vx_fall_plan *plan)
{
    /* A layer too small to fill the device is bound by latency: deep slabs, and where slabs cost no launch, a
     * work-item for nearly every cell. A wide one is bound by memory: narrow ghost zones, many small groups.
     */
    const size_t cells = (size_t)grid->height * (size_t)grid->width;
    const size_t cells_per_unit = cells / VX_MAX(device->compute_units, 1);
    const bool is_cheap = fall->reach <= 2 && fall->input_count <= 2;
    const bool is_wide = is_cheap && cells_per_unit >= 2048;
    const bool is_tiny = is_cheap && cells_per_unit < 64 && plan->strategy == VX_BY_EXCHANGE;
    plan->group_x = is_wide ? 64 : 32;
    plan->rows = is_wide ? 8 : is_tiny ? 1 : plan->strategy == VX_BY_EXCHANGE ? 2 : 4;
    plan->group_y = (int)VX_CLAMP(max_group / (size_t)plan->group_x, 1, (size_t)(32 / plan->rows));
    const bool is_flat = grid->height == 1 && !grid->wrap && fall->reach <= 8;
    if (is_flat) {
        plan->group_x = (int)VX_MIN(max_group, 256);
        plan->group_y = plan->rows = 1;
    }
    plan->ahead = fall->reach > 2 ? 1 : VX_CLAMP(16 / (plan->rows * fall->input_count), 2, 8);
    const int height = plan->group_y * plan->rows;
    const bool is_whole = !grid->wrap && grid->height <= height && grid->width <= plan->group_x;
    const int margin = is_flat ? plan->group_x / 8 : height * (is_wide ? 1 : is_tiny ? 3 : 2) / 8 - 1;
    const int depth = is_whole ? MAX_DEPTH : depth_for_margin(VX_MAX(margin, 0), fall->reach);
    plan->depth = bounded_depth(depth, fall, (size_t)height * (size_t)plan->group_x);
}

static bool cut_into_tiles(const vx_device_info *device, const vx_fall *fall, size_t max_group,
                           vx_fall_plan *plan, vx_fall_layout *grid)
{
    if (plan->group_x == 0)
        choose_tile(device, fall, grid, max_group, plan);
    const int height = plan->group_y * plan->rows, width = plan->group_x, reach = fall->reach;
    grid->depth = VX_MIN(plan->depth, grid->layers);
    const int margin = (grid->depth - 1) * reach;
    grid->margin_y = !grid->wrap && grid->height <= height ? 0 : margin;
    /* Rows of results then start on the 32-byte sectors of a GPU's cache. */
    grid->margin_x = !grid->wrap && grid->width <= width ? 0 : (int)vx_round_up((size_t)margin, 4);
    grid->own_height = height - 2 * grid->margin_y;
    grid->own_width = width - 2 * grid->margin_x;
    const size_t local_bytes = 2 * sizeof(float) * (size_t)(height + 2 * reach) * (size_t)(width + 2 * reach);
    if (grid->own_height < 1 || grid->own_width < 1 || plan->depth < 1 || plan->ahead < 1 ||
        local_bytes + 64 > device->local_memory || (size_t)plan->group_x * (size_t)plan->group_y > max_group)
        return false;
    /* Around a periodic boundary, the last row of tiles may be short. */
    grid->span =
        (int)vx_ceil_div((size_t)grid->margin_y + (size_t)reach, (size_t)grid->own_height) + grid->wrap;
    return true;
}

static void cut_into_layers(size_t max_group, vx_fall_plan *plan, vx_fall_layout *grid)
{
    const int items = (int)VX_MIN(max_group, 256), width = VX_MIN(grid->height < 8 ? 256 : 32, items);
    *plan = (vx_fall_plan){VX_BY_LAYERS, .depth = 1, .group_x = width, .group_y = items / width};
    grid->depth = 1;
    grid->own_height = plan->group_y;
    grid->own_width = plan->group_x;
    grid->margin_y = grid->margin_x = 0;
}

static bool is_sane(const vx_fall_plan *plan)
{
    return plan->strategy >= 0 && plan->strategy <= VX_BY_EXCHANGE && plan->depth >= 0 &&
           plan->depth <= MAX_DEPTH && plan->rows >= 0 && plan->rows <= (plan->group_x ? 16 : 1 << 20) &&
           plan->group_x >= 0 && plan->group_x <= 1024 && plan->group_y >= 0 && plan->group_y <= 1024 &&
           plan->ahead >= 0 && plan->ahead <= 32;
}

vx_status vx_fall_lay_out(const vx_device_info *device, const vx_fall *fall, size_t max_group,
                          vx_fall_plan *plan, vx_fall_layout *layout, vx_error *error)
{
    *plan = fall->plan;
    *layout = view_as_layers(fall);
    if (!is_sane(plan))
        return VX_FAIL(error, VX_ERROR_VALUE, "the plan is out of range");
    if ((uint64_t)layout->height * (uint64_t)layout->width > (uint64_t)1 << 31)
        return VX_FAIL(error, VX_ERROR_MEMORY, "a layer may have 2^31 cells, got %d x %d", layout->height,
                       layout->width);
    /* The exchange needs a fence for the whole device, which OpenCL 1.2 lacks and NVIDIA's PTX has. */
    if (plan->strategy == 0)
        plan->strategy = device->lanes > 1 ? VX_BY_BANDS : device->is_nvidia ? VX_BY_EXCHANGE : VX_BY_TILES;
    const bool fits =
        plan->strategy == VX_BY_BANDS
            ? cut_into_bands(device, fall, plan, layout)
            : plan->strategy != VX_BY_LAYERS && cut_into_tiles(device, fall, max_group, plan, layout);
    if (!fits && fall->plan.strategy > VX_BY_LAYERS)
        return VX_FAIL(error, VX_ERROR_VALUE, "the plan does not fit this rule on %s", device->name);
    if (!fits)
        cut_into_layers(max_group, plan, layout);
    layout->tiles_across = (unsigned)vx_ceil_div((size_t)layout->width, (size_t)layout->own_width);
    layout->tiles =
        layout->tiles_across * (unsigned)vx_ceil_div((size_t)layout->height, (size_t)layout->own_height);
    return VX_OK;
}
