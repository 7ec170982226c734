/* What the device derives from a brick's voxels: cell statistics, and a step map for each transfer function.
 */
#include "volume/brick.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

VX_DECLARE_SOURCE(statistics);
VX_DECLARE_SOURCE(step_map);

/* Besides those that the current frame uses. Streamed bricks keep no others. */
enum { MAPS_KEPT = 2 };

vx_range vx_linear_range(const vx_kernel *kernel, size_t items)
{
    return (vx_range){{items}, {kernel->device->info.lanes > 1 ? 1 : VX_MIN(128, kernel->max_group_size)}};
}

static vx_range grid_range(const vx_kernel *kernel, size_t x, size_t y, size_t z)
{
    const bool in_groups = kernel->device->info.lanes == 1 && kernel->max_group_size >= 64;
    return (vx_range){{x, y, z}, {in_groups ? 16 : 1, in_groups ? 4 : 1, 1}};
}

static vx_range block_range(const vx_kernel *kernel, const vx_brick_shape *shape)
{
    return grid_range(kernel, (size_t)shape->block_row_stride,
                      (size_t)(shape->block_slice_stride / shape->block_row_stride),
                      (size_t)(shape->block_plane / shape->block_slice_stride));
}

vx_status vx_statistics_kernel(vx_device *device, int type, bool cubic, const char *name,
                               const vx_kernel **kernel, vx_error *error)
{
    char options[64];
    (void)snprintf(options, sizeof options, "-DVX_LANES=%u -DVX_TYPES=%d -DVX_MARGIN=%d", device->info.lanes,
                   1 << type, cubic);
    return vx_kernel_get(device, vx_source_statistics, options, name, kernel, error);
}

static size_t statistic_bytes(int type)
{
    return type == VX_VOXEL_F16 ? sizeof(float) : vx_stored_bytes(type);
}

static vx_status measure_cells(vx_device *device, const vx_brick_shape *shape, const vx_buffer *voxels,
                               bool cubic, vx_buffer *statistics, vx_error *error)
{
    const size_t count = 3 * (size_t)shape->cell_plane + 2 * (size_t)shape->block_plane;
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_statistics_kernel(device, shape->type, cubic, "measure_cells", &kernel, error));
    VX_CHECK(vx_buffer_create(device, count * statistic_bytes(shape->type) + sizeof(int), statistics, error));
    const size_t runs = vx_ceil_div((size_t)shape->cell_count[0], VX_MAX(device->info.lanes - 1, 1));
    const vx_arg args[] = {VX_BUFFER(*voxels), VX_VALUE(*shape), VX_BUFFER(*statistics)};
    const vx_status status = vx_launch(
        kernel, grid_range(kernel, runs, (size_t)shape->cell_count[1], (size_t)shape->cell_count[2]), args,
        VX_LEN(args), error);
    if (status != VX_OK)
        vx_buffer_release(statistics);
    return status;
}

vx_status vx_brick_statistics(const vx_volume *volume, vx_store *store, size_t index, int interpolation,
                              bool with_blocks, const vx_buffer **statistics, vx_error *error)
{
    vx_brick *brick = &store->bricks[index];
    const bool cubic = interpolation == VX_CUBIC;
    const vx_brick_shape shape = vx_brick_layout(volume, index);
    *statistics = &brick->statistics[cubic];
    if (!brick->statistics[cubic].memory)
        VX_CHECK(
            measure_cells(store->device, &shape, &brick->voxels, cubic, &brick->statistics[cubic], error));
    if (!with_blocks || brick->has_blocks[cubic])
        return VX_OK;

    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_statistics_kernel(store->device, shape.type, cubic, "measure_blocks", &kernel, error));
    const vx_arg args[] = {VX_VALUE(shape), VX_BUFFER(**statistics)};
    VX_CHECK(vx_launch(kernel, block_range(kernel, &shape), args, VX_LEN(args), error));
    brick->has_blocks[cubic] = true;
    return VX_OK;
}

static float statistic_at(const void *values, size_t bytes, size_t index)
{
    return bytes == 1   ? (float)((const uint8_t *)values)[index]
           : bytes == 2 ? (float)((const uint16_t *)values)[index]
                        : ((const float *)values)[index];
}

vx_status vx_brick_find_range(const vx_volume *volume, vx_store *store, size_t index, vx_error *error)
{
    vx_brick *brick = &store->bricks[index];
    if (brick->range_known)
        return VX_OK;
    const vx_brick_shape shape = vx_brick_layout(volume, index);
    const size_t bytes = statistic_bytes(shape.type), blocks = (size_t)shape.block_plane;
    const vx_buffer *statistics = NULL;
    VX_CHECK(vx_brick_statistics(volume, store, index, VX_LINEAR, true, &statistics, error));
    void *values = vx_allocate(2 * blocks, bytes, error);
    if (!values)
        return VX_ERROR_MEMORY;

    const vx_status status =
        vx_buffer_read(statistics, 3 * (size_t)shape.cell_plane * bytes, values, 2 * blocks * bytes, error);
    brick->lowest = INFINITY;
    brick->highest = -INFINITY;
    for (size_t i = 0; i < blocks; i++) {
        brick->lowest = fminf(brick->lowest, statistic_at(values, bytes, i));
        brick->highest = fmaxf(brick->highest, statistic_at(values, bytes, blocks + i));
    }
    brick->range_known = status == VX_OK;
    free(values);
    return status;
}

static vx_status build_map(vx_device *device, const vx_brick_shape *shape, const vx_buffer *statistics,
                           vx_transfer *transfer, vx_step_map *map, vx_error *error)
{
    const unsigned lanes = VX_MAX(device->info.lanes, 1);
    const size_t cells = (size_t)shape->cell_plane, runs_per_item = lanes > 1 ? VX_RUNS_PER_ITEM : 1;
    char options[64];
    (void)snprintf(options, sizeof options, "-DVX_LANES=%u -DVX_TYPES=%d ", lanes, 1 << shape->type);
    const vx_kernel *classify = NULL, *blocks = NULL, *spread = NULL;
    const vx_buffer *function = NULL;
    vx_buffer scratch = {0};
    vx_status status = VX_OK;
    VX_TRY(vx_kernel_get(device, vx_source_step_map, options, "classify_cells", &classify, error));
    VX_TRY(vx_kernel_get(device, vx_source_step_map, options, "spread_distances", &spread, error));
    VX_TRY(vx_kernel_get(device, vx_source_step_map, options, "classify_blocks", &blocks, error));
    VX_TRY(vx_transfer_buffer(transfer, device, &function, error));
    VX_TRY(vx_buffer_create(device, cells + (size_t)2 * VX_MAX_DISTANCE, &scratch, error));
    VX_TRY(vx_buffer_create(device, cells + sizeof(int), &map->cells, error));

    const vx_arg args[] = {VX_BUFFER(*statistics),    VX_VALUE(*shape),       VX_BUFFER(*function),
                           VX_VALUE(transfer->shape), VX_VALUE(map->options), VX_BUFFER(scratch)};
    VX_TRY(vx_launch(classify, vx_linear_range(classify, vx_ceil_div(cells, lanes * runs_per_item)), args,
                     VX_LEN(args), error));
    const vx_arg block_args[] = {VX_VALUE(*shape), VX_BUFFER(scratch)};
    VX_TRY(vx_launch(blocks, block_range(blocks, shape), block_args, VX_LEN(block_args), error));
    for (int axis = 0; axis < 3; axis++) {
        const vx_buffer *from = axis == 1 ? &map->cells : &scratch, *to = axis == 1 ? &scratch : &map->cells;
        const vx_arg spread_args[] = {VX_BUFFER(*from), VX_VALUE(*shape), VX_VALUE(axis),
                                      VX_VALUE(map->options.skip_empty), VX_BUFFER(*to)};
        VX_TRY(vx_launch(spread, vx_linear_range(spread, vx_ceil_div(cells, 16 * runs_per_item)), spread_args,
                         VX_LEN(spread_args), error));
    }
done:
    vx_buffer_release(&scratch);
    return status;
}

/* Takes the wanted map out of the brick's list, if it is there, and drops old ones to make room if not. */
static vx_step_map *take_map(const vx_volume *volume, vx_brick *brick, uint64_t serial,
                             const vx_map_options *options)
{
    for (vx_step_map **link = &brick->maps; *link; link = &(*link)->next) {
        vx_step_map *map = *link;
        if (map->serial == serial && memcmp(&map->options, options, sizeof *options) == 0) {
            *link = map->next;
            return map;
        }
    }
    int kept = vx_is_streamed(volume) ? MAPS_KEPT : 1;
    for (vx_step_map **link = &brick->maps; *link;) {
        vx_step_map *map = *link;
        if (map->last_frame == volume->frame || kept++ < MAPS_KEPT) {
            link = &map->next;
        } else {
            *link = map->next;
            vx_buffer_release(&map->cells);
            free(map);
        }
    }
    return NULL;
}

vx_status vx_brick_map(const vx_volume *volume, vx_store *store, size_t index, vx_transfer *transfer,
                       vx_map_options options, const vx_buffer **cells, vx_error *error)
{
    vx_brick *brick = &store->bricks[index];
    vx_step_map *map = take_map(volume, brick, transfer->serial, &options);
    if (!map) {
        const vx_buffer *statistics = NULL;
        VX_CHECK(vx_brick_statistics(volume, store, index, options.interpolation, false, &statistics, error));
        map = vx_allocate(1, sizeof *map, error);
        if (!map)
            return VX_ERROR_MEMORY;
        *map = (vx_step_map){.serial = transfer->serial, .options = options};
        const vx_brick_shape shape = vx_brick_layout(volume, index);
        if (build_map(store->device, &shape, statistics, transfer, map, error) != VX_OK) {
            vx_buffer_release(&map->cells);
            free(map);
            return error->status;
        }
    }
    map->last_frame = volume->frame;
    map->next = brick->maps;
    brick->maps = map;
    *cells = &map->cells;
    return VX_OK;
}
