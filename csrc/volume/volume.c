#include "volume/volume.h"

#include "base/memory.h"
#include "volume/brick.h"
#include "volume/daylight.h"
#include "volume/geometry.h"

#include <stdlib.h>

/* Kernels index a brick's voxels and statistics with 32-bit integers. */
static const double MOST_BRICK_VOXELS = 2147483647;

static vx_status lay_out_bricks(vx_volume *volume, vx_error *error)
{
    const vx_volume_spec *spec = &volume->spec;
    const int block = 1 << VX_BLOCK_SHIFT;
    double brick_count = 1, largest_brick = 1;
    for (int i = 0; i < 3; i++) {
        if (spec->size[i] < 1 || spec->size[i] > VX_MAX_SIDE)
            return VX_FAIL(error, VX_ERROR_VALUE, "a volume must have 1 to %d voxels on each axis, got %d",
                           VX_MAX_SIDE, spec->size[i]);
        if (spec->brick_cells[i] < 1 || spec->brick_cells[i] > VX_MAX_SIDE || spec->brick_shift[i] < 0 ||
            spec->brick_shift[i] > block || spec->brick_cells[i] % block != 0 ||
            spec->brick_shift[i] % block != 0 || spec->slab_depth < 1 || spec->slab_depth > VX_MAX_SIDE)
            return VX_FAIL(error, VX_ERROR_VALUE, "the brick size is not valid");
        const int cells = spec->size[i] / VX_CELL; /* One more, at the far face, joins the last brick. */
        volume->bricks[i] =
            VX_MAX((cells - spec->brick_shift[i] + spec->brick_cells[i] - 1) / spec->brick_cells[i], 1);
        brick_count *= volume->bricks[i];
        const int side =
            VX_MIN((spec->brick_cells[i] + spec->brick_shift[i] + 1) * VX_CELL + !spec->brick_shift[i],
                   spec->size[i]);
        largest_brick *= i == 0 ? side + 20 : i == 1 ? side + 1 : side;
    }
    if (brick_count > VX_MAX_BRICKS || largest_brick > MOST_BRICK_VOXELS)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "the volume would be %.0f bricks of %.0f voxels, and at most %d are supported; give "
                       "it more memory",
                       brick_count, largest_brick, VX_MAX_BRICKS);
    volume->brick_count = (size_t)brick_count;
    return VX_OK;
}

/* Along each axis: a brick for what lies before the window, if anything does, the window, and the rest. */
static vx_status lay_out_window(vx_volume *volume, vx_error *error)
{
    vx_volume_spec *spec = &volume->spec;
    const int block = 1 << VX_BLOCK_SHIFT;
    double voxels = 1;
    volume->brick_count = 1;
    for (int i = 0; i < 3; i++) {
        const int first = spec->window[0][i], end = spec->window[1][i], cells = spec->size[i] / VX_CELL + 1;
        if (!vx_is_streamed(volume) || first < 0 || first >= VX_MIN(end, cells) || end > VX_MAX_SIDE ||
            first % block != 0 || end % block != 0)
            return VX_FAIL(error, VX_ERROR_VALUE, "the window must be whole blocks of a streamed volume");
        spec->brick_cells[i] = end - first;
        spec->brick_shift[i] = first > 0 ? first - spec->brick_cells[i] : 0;
        volume->bricks[i] = (first > 0) + 1 + (end < cells);
        volume->brick_count *= (size_t)volume->bricks[i];
        voxels *= VX_MIN((end - first + 1) * VX_CELL, spec->size[i]) + (i == 0 ? 20 : 1);
    }
    if (voxels > MOST_BRICK_VOXELS)
        return VX_FAIL(error, VX_ERROR_VALUE, "a window of %.0f voxels is too large", voxels);
    return VX_OK;
}

static vx_status describe_values(vx_volume *volume, vx_error *error)
{
    const vx_volume_spec *spec = &volume->spec;
    const double size[3] = {spec->size[0], spec->size[1], spec->size[2]};
    const double determinant = vx_invert(spec->to_world, volume->to_index);
    volume->values = (vx_value_space){vx_stored_type(&spec->coding), spec->offset, spec->scale,
                                      cbrt(fabs(determinant)), sqrt(vx_dot(size, size)) / 2};
    if (volume->values.type < 0)
        return VX_FAIL(error, VX_ERROR_TYPE, "voxels of kind '%c' and %d bytes are not supported",
                       spec->coding.kind, spec->coding.bytes);
    if (!isnormal(determinant) ||
        !isfinite(spec->to_world[0][3] + spec->to_world[1][3] + spec->to_world[2][3]))
        return VX_FAIL(error, VX_ERROR_VALUE, "affine must be finite and invertible, got a determinant of %g",
                       determinant);
    if (!(spec->scale > 0) || !isfinite(spec->scale) || !isfinite(spec->offset))
        return VX_FAIL(error, VX_ERROR_VALUE, "the values' scale must be finite and above 0, got %g",
                       spec->scale);
    return VX_OK;
}

vx_status vx_volume_create(const vx_team *team, const vx_volume_spec *spec, vx_volume **result,
                           vx_error *error)
{
    vx_volume *volume = vx_allocate(1, sizeof *volume, error);
    if (!volume)
        return VX_ERROR_MEMORY;
    volume->spec = *spec;
    volume->team = *team;
    vx_mutex_init(&volume->lock);
    vx_status status = VX_OK;
    VX_TRY(lay_out_bricks(volume, error));
    if (vx_has_window(volume))
        VX_TRY(lay_out_window(volume, error));
    VX_TRY(describe_values(volume, error));
    for (unsigned i = 0; i < team->count; i++) {
        vx_store *store = &volume->stores[i];
        store->device = team->devices[i];
        store->bricks = vx_allocate(volume->brick_count, sizeof *store->bricks, error);
        store->loaded = vx_allocate(volume->brick_count, sizeof *store->loaded, error);
        VX_TRY(store->bricks && store->loaded ? VX_OK : VX_ERROR_MEMORY);
    }
done:
    if (status != VX_OK)
        vx_volume_destroy(volume);
    *result = status == VX_OK ? volume : NULL;
    return status;
}

void vx_volume_destroy(vx_volume *volume)
{
    for (unsigned i = 0; i < volume->team.count; i++) {
        vx_store *store = &volume->stores[i];
        store->loaded_count = 0;
        for (size_t index = 0; store->bricks && index < volume->brick_count; index++)
            vx_brick_drop(store, index);
        vx_light_cache_destroy(store->light);
        free(store->bricks);
        free(store->loaded);
    }
    free(volume);
}

vx_status vx_volume_lock(vx_volume *volume, vx_error *error)
{
    if (vx_devices_forked()) /* The lock's holder may be gone. */
        return vx_device_open(volume->team.devices[0], error);
    if (volume->owner == vx_thread_id())
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "a volume cannot be used from a callback or source that runs while it is drawn");
    vx_lock(&volume->lock);
    volume->owner = vx_thread_id();
    volume->frame++;
    return VX_OK;
}

void vx_volume_unlock(vx_volume *volume)
{
    volume->owner = 0;
    vx_unlock(&volume->lock);
}

vx_status vx_volume_fill(vx_volume *volume, unsigned members, const vx_source *source, vx_error *error)
{
    for (unsigned i = 0; i < VX_MIN(members, volume->team.count); i++) {
        for (size_t index = 0; index < volume->brick_count; index++) {
            VX_CHECK(vx_brick_load(volume, &volume->stores[i], index, source, error));
        }
    }
    return VX_OK;
}

static vx_range row_range(const vx_kernel *kernel, size_t rows)
{
    const bool is_gpu = kernel->device->info.lanes == 1;
    return (vx_range){{rows * (is_gpu ? VX_ROW_SHARERS : 1)},
                      {VX_MIN(is_gpu ? 128 : 32, kernel->max_group_size)}};
}

vx_status vx_volume_adopt(vx_volume *volume, const vx_buffer *floats, vx_error *error)
{
    vx_store *store = volume->stores;
    const int size[4] = {volume->spec.size[0], volume->spec.size[1], volume->spec.size[2], 0};
    if (volume->team.count != 1 || floats->device != store->device || volume->values.type != VX_VOXEL_F32 ||
        vx_is_streamed(volume) ||
        floats->bytes / sizeof(float) < (size_t)size[0] * (size_t)size[1] * (size_t)size[2])
        return VX_FAIL(error, VX_ERROR_VALUE, "the buffer does not hold this volume's floats on its device");
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_statistics_kernel(store->device, VX_VOXEL_F32, false, "adopt_rows", &kernel, error));
    for (size_t index = 0; index < volume->brick_count; index++) {
        const vx_brick_shape shape = vx_brick_layout(volume, index);
        VX_CHECK(vx_brick_allocate(volume, store, index, error));
        const vx_arg args[] = {VX_BUFFER(*floats), VX_VALUE(size), VX_VALUE(shape),
                               VX_BUFFER(store->bricks[index].voxels)};
        const size_t rows =
            (size_t)(shape.last[1] - shape.first[1] + 1) * (size_t)(shape.last[2] - shape.first[2] + 1);
        VX_CHECK(vx_launch(kernel, row_range(kernel, rows), args, VX_LEN(args), error));
    }
    return VX_OK;
}

vx_status vx_volume_range(vx_volume *volume, const vx_source *source, float range[2], vx_error *error)
{
    if (vx_has_window(volume))
        return VX_FAIL(error, VX_ERROR_VALUE, "a window does not know its volume's range");
    vx_store *store = volume->stores;
    range[0] = INFINITY;
    range[1] = -INFINITY;
    for (size_t index = 0; index < volume->brick_count; index++) {
        const vx_brick *brick = &store->bricks[index];
        if (!brick->range_known) {
            VX_CHECK(vx_brick_load(volume, store, index, source, error));
            VX_CHECK(vx_brick_find_range(volume, store, index, error));
        }
        range[0] = fminf(range[0], brick->lowest);
        range[1] = fmaxf(range[1], brick->highest);
    }
    return VX_OK;
}

vx_status vx_volume_read(vx_volume *volume, const int (*corners)[3], size_t count, const int size[3],
                         void *to, vx_error *error)
{
    vx_store *store = volume->stores;
    const size_t rows = count * (size_t)size[1] * (size_t)size[2];
    const int sizes[4] = {size[0], size[1], size[2], (int)count};
    const vx_kernel *kernel = NULL;
    vx_buffer places = {0}, boxes = {0};
    vx_status status = VX_OK;
    VX_TRY(vx_statistics_kernel(store->device, volume->values.type, false, "copy_boxes", &kernel, error));
    VX_TRY(vx_buffer_input(store->device, corners, count * sizeof *corners, &places, error));
    VX_TRY(vx_buffer_output(store->device, to, rows * (size_t)size[0] * vx_stored_bytes(volume->values.type),
                            &boxes, error));
    for (size_t index = 0; index < volume->brick_count; index++) {
        const vx_brick_shape shape = vx_brick_layout(volume, index);
        const vx_arg args[] = {VX_BUFFER(store->bricks[index].voxels), VX_VALUE(shape), VX_BUFFER(places),
                               VX_VALUE(sizes), VX_BUFFER(boxes)};
        VX_TRY(vx_launch(kernel, row_range(kernel, rows), args, VX_LEN(args), error));
    }
    VX_TRY(vx_buffer_collect(&boxes, error));
done:
    vx_buffer_release(&places);
    vx_buffer_release(&boxes);
    return status;
}

bool vx_share_a_grid(const vx_volume *a, const vx_volume *b)
{
    bool same = true;
    for (int i = 0; i < 12; i++)
        same = same && a->spec.to_world[i / 4][i % 4] == b->spec.to_world[i / 4][i % 4];
    return same;
}
