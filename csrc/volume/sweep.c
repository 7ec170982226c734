#include "volume/sweep.h"

#include "base/memory.h"
#include "volume/brick.h"

#include <stdlib.h>

VX_DECLARE_SOURCE(march);
VX_DECLARE_SOURCE(project);
VX_DECLARE_SOURCE(isosurface);
VX_DECLARE_SOURCE(survey);

/* A launch is sized to take about this long at worst, far under a display's watchdog and a user's patience.
 */
static const double LAUNCH_SECONDS = 0.12;

static bool uses_map(const vx_sweep *sweep)
{
    return sweep->mode == VX_MODE_COMPOSITE || sweep->mode == VX_MODE_ISO;
}

/* A brick's range covers linear interpolation; cubic also reaches voxels that it leaves out. */
static bool has_usable_range(const vx_sweep *sweep, unsigned layer, const vx_brick *brick)
{
    return brick->range_known && vx_is_streamed(sweep->layers[layer].volume) && sweep->scene->skip_empty &&
           sweep->layers[layer].interpolation != VX_CUBIC;
}

static bool is_known_empty(const vx_sweep *sweep, unsigned layer, size_t index)
{
    const vx_brick *brick = &vx_sweep_store(sweep, layer)->bricks[index];
    if (!has_usable_range(sweep, layer, brick))
        return false;
    if (brick->lowest > brick->highest)
        return true;
    const vx_volume *volume = sweep->layers[layer].volume;
    if (sweep->mode == VX_MODE_SUM) /* It adds nothing where every value is 0. */
        return fmax(brick->lowest, sweep->floor) == volume->spec.zero &&
               brick->highest <= volume->spec.zero &&
               volume->values.offset + volume->values.scale * volume->spec.zero == 0;
    if (sweep->mode == VX_MODE_ISO)
        return brick->highest < sweep->layers[layer].transfer->shape.shown_low;
    return sweep->mode == VX_MODE_COMPOSITE &&
           !vx_transfer_shows(sweep->layers[layer].transfer, brick->lowest, brick->highest);
}

vx_status vx_stage_load(const vx_sweep *sweep, unsigned index, size_t brick, bool with_cells, vx_stage *stage,
                        vx_error *error)
{
    const vx_scene_layer *layer = &sweep->layers[index];
    vx_store *store = vx_sweep_store(sweep, index);
    if (is_known_empty(sweep, index, brick))
        return VX_OK;
    VX_CHECK(vx_brick_load(layer->volume, store, brick, layer->source, error));
    if (is_known_empty(sweep, index, brick)) { /* Its range has only now become known, so no layer uses it. */
        vx_brick_drop(store, brick);
        return VX_OK;
    }

    const vx_buffer none = {0}, *cells = &none, *transfer = &none;
    if (uses_map(sweep) || sweep->is_painted)
        VX_CHECK(vx_transfer_buffer(layer->transfer, store->device, &transfer, error));
    if (with_cells && uses_map(sweep)) {
        const bool surface = sweep->mode == VX_MODE_ISO;
        const bool uses_gradients = sweep->scene->lighting.lit || layer->transfer->gradient_point_count > 0;
        const bool skips_empty = sweep->scene->skip_empty || layer->transfer->shape.label_count > 0;
        const vx_map_options options = {uses_gradients && !surface, layer->interpolation, skips_empty,
                                        surface};
        VX_CHECK(vx_brick_map(layer->volume, store, brick, layer->transfer, options, &cells, error));
    } else if (sweep->mode == VX_MODE_MAX || sweep->mode == VX_MODE_MIN) {
        VX_CHECK(vx_brick_statistics(layer->volume, store, brick, layer->interpolation, true, &cells, error));
    }
    stage->voxels[index] = store->bricks[brick].voxels;
    stage->cells[index] = *cells;
    stage->transfers[index] = *transfer;
    stage->block.layers[index].present = true;
    return VX_OK;
}

/* The rays that fit one launch if each crossed its bricks corner to corner, none of them empty. */
static double rays_per_launch(const vx_sweep *sweep, const vx_stage *stage)
{
    const vx_device_info *info = &vx_sweep_device(sweep)->info;
    const double samples_per_cycle = info->kind == VX_CPU ? 0.01 * info->lanes : info->is_nvidia ? 0.3 : 0.05;
    const double samples =
        LAUNCH_SECONDS * info->compute_units * 1e6 * VX_CLAMP(info->clock_mhz, 500, 3000) * samples_per_cycle;
    double longest = 0;
    for (unsigned i = 0; i < sweep->layer_count; i++) {
        const int *cells = stage->block.layers[i].brick.cell_count;
        const double size[3] = {cells[0], cells[1], cells[2]};
        longest += VX_CELL * sqrt(vx_dot(size, size)) * (sweep->layers[i].interpolation == VX_CUBIC ? 8 : 1);
    }
    const double steps = longest / (sweep->scene->step > 0 ? fmin(sweep->scene->step, 1) : 1);
    return samples / (fmin(steps, sweep->pass.max_steps) * (sweep->scene->lighting.lit ? 2 : 1));
}

static vx_status find_kernel(const vx_sweep *sweep, const vx_kernel **kernel, vx_error *error)
{
    if (sweep->mode == VX_MODE_COMPOSITE)
        return vx_sweep_kernel(sweep, vx_source_march, "march", false, kernel, error);
    if (sweep->mode == VX_MODE_ISO)
        return vx_sweep_kernel(sweep, vx_source_isosurface, "isosurface", false, kernel, error);
    return vx_sweep_kernel(sweep, vx_source_project, "project", false, kernel, error);
}

/* Splits a rectangle of rays into bounded launches, and waits between them so that Ctrl-C is heard. */
static vx_status launch_in_parts(const vx_sweep *sweep, vx_stage *stage, vx_rect rect, bool reports,
                                 vx_error *error)
{
    const vx_kernel *kernel = NULL;
    VX_CHECK(find_kernel(sweep, &kernel, error));
    const double rays = rays_per_launch(sweep, stage);
    const int width = rect.right - rect.left,
              unit = rays >= 4 * VX_TILE_WIDTH * VX_TILE_HEIGHT ? VX_TILE_HEIGHT : 8;
    const int rows =
        unit * (int)VX_CLAMP(rays / width / unit, 1, (double)VX_MAX_LAUNCH_ROWS / VX_TILE_HEIGHT);
    const int columns = rays >= (double)rows * width ? width : unit * (int)fmax(rays / rows / unit, 1);
    const vx_arg image[] = {VX_BUFFER(sweep->image)};
    for (int top = rect.top; top < rect.bottom; top += rows) {
        for (int left = rect.left; left < rect.right; left += columns) {
            if (top > rect.top || left > rect.left) {
                VX_CHECK(vx_device_finish(kernel->device, error));
                VX_CHECK(vx_poll(error));
            }
            if (reports && sweep->report && top > rect.top && left == rect.left)
                VX_CHECK(sweep->report(sweep->context, (double)(top - rect.top) / (rect.bottom - rect.top),
                                       error));
            const vx_rect part = {left, top, VX_MIN(left + columns, rect.right),
                                  VX_MIN(top + rows, rect.bottom)};
            const vx_range range = vx_rays_launch(kernel, &stage->block.pass.rays, part);
            VX_CHECK(vx_stage_launch(sweep, stage, kernel, range, image, VX_LEN(image), error));
        }
    }
    return VX_OK;
}

typedef struct {
    const vx_sweep *sweep;
    const vx_regions *regions;
    const vx_view *view;
    vx_stage stage;
    vx_buffer answers;
    int *has_work; /* For each region. */
} journey;

static bool needs_layer(const journey *trip, const vx_region *region, unsigned layer)
{
    return vx_region_touches(trip->regions, region, layer) &&
           !is_known_empty(trip->sweep, layer, trip->regions->bricks[region->list + layer]);
}

/* Whether the plane where a slice's rays start passes through a box. */
static bool meets_slice(const vx_view *view, const double to_world[3][4], vx_box box)
{
    double to_depth[3][4] = {{view->forward[0], view->forward[1], view->forward[2],
                              -vx_dot(view->forward, view->origin[0])}},
           map[3][4];
    vx_compose(to_depth, to_world, map);
    const vx_box depths = vx_box_transform(map, box);
    return depths.low[0] <= 0 && depths.high[0] >= 0;
}

/* Empty for a region that can be passed over. */
static vx_rect rays_to_launch(const journey *trip, const vx_region *region)
{
    const vx_sweep *sweep = trip->sweep;
    bool needed = !sweep->pass.in_order;
    for (unsigned i = 0; i < sweep->layer_count && !needed; i++)
        needed = needs_layer(trip, region, i);
    if (!needed || !trip->view)
        return needed ? vx_rays_rect(&sweep->pass.rays) : (vx_rect){0};

    vx_box box = region->box;
    for (int i = 0; i < 3; i++)
        box.low[i] -= 0.01, box.high[i] += 0.01;
    const double(*to_world)[4] = sweep->layers[0].volume->spec.to_world;
    if (sweep->mode == VX_MODE_SLICE && !meets_slice(trip->view, to_world, box))
        return (vx_rect){0};
    return vx_footprint(trip->view, to_world, box, vx_rays_rect(&sweep->pass.rays));
}

static bool is_empty(vx_rect rect)
{
    return rect.right <= rect.left || rect.bottom <= rect.top;
}

/* Asking costs less than reading a brick, and about as much as marching through one that is hidden. */
static bool is_worth_asking(const journey *trip, const vx_region *region)
{
    bool must_read = !trip->sweep->pass.in_order;
    for (unsigned i = 0; i < trip->sweep->layer_count; i++)
        must_read =
            must_read ||
            (needs_layer(trip, region, i) &&
             !vx_sweep_store(trip->sweep, i)->bricks[trip->regions->bricks[region->list + i]].voxels.memory);
    return must_read && trip->sweep->mode != VX_MODE_SLICE;
}

static vx_status ask(journey *trip, size_t slot, vx_rect rect, vx_error *error)
{
    const vx_sweep *sweep = trip->sweep;
    const uint32_t *bricks = trip->regions->bricks + trip->regions->items[slot].list;
    const vx_brick *brick = &vx_sweep_store(sweep, 0)->bricks[bricks[0]];
    vx_query query = {(int)slot, 0, INFINITY};
    if ((sweep->mode == VX_MODE_MAX || sweep->mode == VX_MODE_MIN) && has_usable_range(sweep, 0, brick)) {
        query.sign = sweep->mode == VX_MODE_MAX ? 1 : -1;
        query.ceiling = nextafterf(sweep->mode == VX_MODE_MAX ? brick->highest : -brick->lowest, -INFINITY);
    }
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_sweep_kernel(sweep, vx_source_survey, "find_work", true, &kernel, error));
    vx_stage_begin(sweep, bricks, &trip->stage);
    const vx_arg args[] = {VX_BUFFER(trip->answers), VX_VALUE(query)};
    return vx_stage_launch(sweep, &trip->stage, kernel,
                           vx_rays_launch(kernel, &trip->stage.block.pass.rays, rect), args, VX_LEN(args),
                           error);
}

static vx_status visit(journey *trip, const vx_region *region, vx_error *error)
{
    const vx_sweep *sweep = trip->sweep;
    const uint32_t *bricks = trip->regions->bricks + region->list;
    vx_stage_begin(sweep, bricks, &trip->stage);
    for (unsigned i = 0; i < sweep->layer_count; i++)
        if (needs_layer(trip, region, i))
            VX_CHECK(vx_stage_load(sweep, i, bricks[i], true, &trip->stage, error));
    const vx_rect rect = rays_to_launch(trip, region);
    if (is_empty(rect))
        return VX_OK;
    VX_CHECK(launch_in_parts(sweep, &trip->stage, rect, false, error));
    return vx_device_flush(vx_sweep_device(sweep), error); /* It runs while the next brick is read. */
}

/* No ray meets two regions of one rank, so one round of questions serves them all. */
static vx_status visit_rank(journey *trip, size_t first, size_t end, bool *progressed, vx_error *error)
{
    enum { NO = 0, YES = 1, ASKED = 2 };
    int *plan = trip->has_work + trip->regions->count;
    bool asked = false;
    for (size_t i = first; i < end; i++) {
        const vx_rect rect = rays_to_launch(trip, &trip->regions->items[i]);
        plan[i] = is_empty(rect) ? NO : is_worth_asking(trip, &trip->regions->items[i]) ? ASKED : YES;
        if (plan[i] == ASKED)
            VX_CHECK(ask(trip, i, rect, error));
        asked = asked || plan[i] == ASKED;
    }
    if (asked)
        VX_CHECK(vx_buffer_read(&trip->answers, first * sizeof(int), trip->has_work + first,
                                (end - first) * sizeof(int), error));
    /* Bricks that are loaded go first, before others can push them out. */
    for (int turn = YES; turn <= ASKED; turn++) {
        for (size_t i = first; i < end; i++) {
            if (plan[i] != turn || (turn == ASKED && !trip->has_work[i]))
                continue;
            *progressed = true;
            VX_CHECK(vx_poll(error));
            VX_CHECK(visit(trip, &trip->regions->items[i], error));
        }
    }
    return VX_OK;
}

vx_status vx_sweep_regions(const vx_sweep *sweep, const vx_regions *regions, const vx_view *view,
                           bool *progressed, vx_error *error)
{
    journey trip = {.sweep = sweep, .regions = regions, .view = view};
    vx_status status = VX_OK;
    *progressed = false;
    trip.has_work = vx_allocate(2 * regions->count, sizeof(int), error);
    VX_TRY(trip.has_work ? VX_OK : VX_ERROR_MEMORY);
    VX_TRY(vx_buffer_create(vx_sweep_device(sweep), regions->count * sizeof(int), &trip.answers, error));
    VX_TRY(vx_buffer_zero(&trip.answers, error));
    for (size_t first = 0, end = 0; first < regions->count; first = end) {
        while (end < regions->count && regions->items[end].rank == regions->items[first].rank)
            end++;
        VX_TRY(visit_rank(&trip, first, end, progressed, error));
        if (sweep->report && end < regions->count)
            VX_TRY(sweep->report(sweep->context, (double)end / (double)regions->count, error));
    }
done:
    vx_buffer_release(&trip.answers);
    free(trip.has_work);
    return status;
}

vx_status vx_sweep_view(const vx_sweep *sweep, const vx_view *view, vx_error *error)
{
    if (vx_sweep_is_whole(sweep)) {
        const uint32_t bricks[VX_MAX_LAYERS] = {0};
        vx_stage stage;
        vx_stage_begin(sweep, bricks, &stage);
        for (unsigned i = 0; i < sweep->layer_count; i++)
            VX_CHECK(vx_stage_load(sweep, i, 0, true, &stage, error));
        return launch_in_parts(sweep, &stage, vx_rays_rect(&sweep->pass.rays), true, error);
    }
    vx_regions regions;
    bool progressed = false;
    vx_status status = vx_regions_find(sweep->layers, sweep->layer_count, &regions, error);
    if (status == VX_OK) {
        vx_regions_sort_for_view(&regions, view);
        status = vx_sweep_regions(sweep, &regions, view, &progressed, error);
    }
    vx_regions_free(&regions);
    return status;
}
