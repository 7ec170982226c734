/* Where bricks lie, and which of them are on the device. */
#include "volume/brick.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

static const double BEYOND_ALL = 1e15;

static int first_cell(const vx_volume *volume, int axis, int place)
{
    if (place == volume->bricks[axis])
        return volume->spec.size[axis] / VX_CELL + 1;
    return place == 0 ? 0 : place * volume->spec.brick_cells[axis] + volume->spec.brick_shift[axis];
}

int vx_brick_along(const vx_volume *volume, int axis, double position)
{
    const double place =
        floor(((position + 1) / VX_CELL - volume->spec.brick_shift[axis]) / volume->spec.brick_cells[axis]);
    return place > 0 ? (int)fmin(place, volume->bricks[axis] - 1) : 0;
}

double vx_brick_border(const vx_volume *volume, int axis, int place)
{
    if (place == 0 || place == volume->bricks[axis])
        return place == 0 ? -BEYOND_ALL : BEYOND_ALL;
    return first_cell(volume, axis, place) * VX_CELL - 1;
}

void vx_brick_place(const vx_volume *volume, size_t index, int place[3])
{
    for (int axis = 0; axis < 3; axis++) {
        place[axis] = (int)(index % (size_t)volume->bricks[axis]);
        index /= (size_t)volume->bricks[axis];
    }
}

/* Gradients and cubic interpolation reach one voxel past a cell's own five. */
vx_brick_shape vx_brick_layout(const vx_volume *volume, size_t index)
{
    vx_brick_shape shape = {.type = volume->values.type, .is_whole = volume->brick_count == 1};
    int place[3], size[3], blocks[3];
    vx_brick_place(volume, index, place);
    for (int i = 0; i < 3; i++) {
        const int begin = first_cell(volume, i, place[i]), end = first_cell(volume, i, place[i] + 1);
        shape.first_cell[i] = begin;
        shape.cell_count[i] = end - begin;
        shape.first[i] = VX_MAX(begin * VX_CELL - 2, 0);
        shape.last[i] = VX_MIN(end * VX_CELL, volume->spec.size[i] - 1);
        shape.lowest[i] = (float)shape.first[i], shape.highest[i] = (float)shape.last[i];
        shape.last_corner[i] = i == 0 ? shape.last[i] : VX_MAX(shape.last[i] - 1, shape.first[i]);
        size[i] = shape.last[i] - shape.first[i] + 1;
        blocks[i] = ((end - begin - 1) >> VX_BLOCK_SHIFT) + 1;
    }
    const size_t pitch = vx_row_pitch(shape.type, size[0]);
    shape.row_stride = size[1] > 1 ? (unsigned)pitch : 0;
    shape.slice_stride = size[2] > 1 ? (unsigned)(pitch * vx_slice_rows(shape.type, size[0], size[1])) : 0;
    shape.origin = VX_ROW_HALO - (unsigned)shape.first[0] - (unsigned)shape.first[1] * shape.row_stride -
                   (unsigned)shape.first[2] * shape.slice_stride;
    shape.cell_row_stride = (int)vx_round_up((size_t)shape.cell_count[0], 16);
    shape.cell_slice_stride = shape.cell_row_stride * shape.cell_count[1];
    shape.cell_plane = shape.cell_slice_stride * shape.cell_count[2];
    shape.block_row_stride = blocks[0];
    shape.block_slice_stride = blocks[0] * blocks[1];
    shape.block_plane = shape.block_slice_stride * blocks[2];
    return shape;
}

static size_t voxel_bytes(const vx_brick_shape *shape)
{
    const int width = shape->last[0] - shape->first[0] + 1, height = shape->last[1] - shape->first[1] + 1;
    const size_t rows =
        vx_slice_rows(shape->type, width, height) * (size_t)(shape->last[2] - shape->first[2] + 1);
    return rows * vx_row_pitch(shape->type, width) * vx_stored_bytes(shape->type) + VX_LOAD_SLACK;
}

static void drop_voxels(vx_store *store, size_t index)
{
    vx_brick *brick = &store->bricks[index];
    vx_buffer_release(&brick->voxels);
    for (int i = 0; i < 2; i++) {
        vx_buffer_release(&brick->statistics[i]);
        brick->has_blocks[i] = false;
    }
    for (size_t i = 0; i < store->loaded_count; i++)
        if (store->loaded[i] == index)
            store->loaded[i] = store->loaded[--store->loaded_count];
}

void vx_brick_drop(vx_store *store, size_t index)
{
    vx_brick *brick = &store->bricks[index];
    drop_voxels(store, index);
    while (brick->maps) {
        vx_step_map *map = brick->maps;
        brick->maps = map->next;
        vx_buffer_release(&map->cells);
        free(map);
    }
}

/* Step maps are small and cost more to rebuild than voxels to load, so they outlive the voxels if one for
 * every brick fits a quarter of the budget. Gives the bytes set aside for that, or 0. */
static uint64_t bytes_for_maps(const vx_volume *volume)
{
    const uint64_t bytes =
        volume->brick_count * vx_round_up((size_t)vx_brick_layout(volume, 0).cell_plane + 1, 256) * 9 / 8;
    return bytes <= volume->spec.budget / 4 ? bytes : 0;
}

static uint64_t bytes_held(const vx_brick *brick)
{
    uint64_t bytes = brick->voxels.capacity + brick->statistics[0].capacity + brick->statistics[1].capacity;
    for (const vx_step_map *map = brick->maps; map; map = map->next)
        bytes += map->cells.capacity;
    return bytes;
}

/* Frames visit bricks in nearly the same order, so dropping the least recent would lose each brick just
 * before its turn. First go those that the last two frames did not want, then the one that this frame used
 * last. */
static uint64_t urge_to_drop(const vx_volume *volume, const vx_brick *brick)
{
    const uint64_t age = volume->frame - brick->last_frame;
    return ((uint64_t)(age > 1 ? 2 : age == 0) << 62) + (age > 1 ? age : brick->last_use);
}

void vx_bricks_make_room(const vx_volume *volume, vx_store *store, uint64_t needed)
{
    const vx_volume_spec *spec = &volume->spec;
    const uint64_t for_maps = bytes_for_maps(volume);
    while (store->loaded_count > 0) {
        uint64_t held = for_maps + store->light_bytes;
        size_t victim = store->loaded[0];
        for (size_t i = 0; i < store->loaded_count; i++) {
            const vx_brick *brick = &store->bricks[store->loaded[i]];
            held += bytes_held(brick);
            if (urge_to_drop(volume, brick) > urge_to_drop(volume, &store->bricks[victim]))
                victim = store->loaded[i];
        }
        if (held + needed <= spec->budget &&
            (!spec->shared_budget || store->device->bytes_in_use + needed <= spec->shared_budget))
            return;
        const vx_step_map *map = store->bricks[victim].maps;
        if (for_maps > 0 && map && !map->next)
            drop_voxels(store, victim);
        else
            vx_brick_drop(store, victim);
    }
}

vx_status vx_brick_allocate(vx_volume *volume, vx_store *store, size_t index, vx_error *error)
{
    const vx_brick_shape shape = vx_brick_layout(volume, index);
    const size_t bytes = voxel_bytes(&shape);
    if (vx_is_streamed(volume)) {
        /* For each cell: three statistics, the step map and its scratch copy. */
        const size_t cell_bytes = 3 * (shape.type == VX_VOXEL_F16 ? 4 : vx_stored_bytes(shape.type)) + 3;
        vx_bricks_make_room(volume, store, bytes + bytes / 8 + (size_t)shape.cell_plane * cell_bytes);
    }
    vx_status status = vx_buffer_create(store->device, bytes, &store->bricks[index].voxels, error);
    while (status == VX_ERROR_MEMORY && store->loaded_count > 0) {
        vx_error_clear(error);
        vx_brick_drop(store, store->loaded[0]);
        status = vx_buffer_create(store->device, bytes, &store->bricks[index].voxels, error);
    }
    if (status == VX_OK && vx_is_streamed(volume)) {
        store->loaded[store->loaded_count++] = index;
        vx_buffers_limit_idle(store->device,
                              volume->spec.budget / 16 + 2 * bytes); /* Dropped bricks wait there. */
    }
    return status;
}

static vx_status read_voxels(vx_volume *volume, vx_store *store, size_t index, const vx_source *source,
                             vx_error *error)
{
    if (!source)
        return VX_FAIL(error, VX_ERROR_VALUE, "the volume has no voxels and no source to read them from");
    const vx_brick_shape shape = vx_brick_layout(volume, index);
    const int slab = volume->spec.slab_depth;
    VX_CHECK(vx_brick_allocate(volume, store, index, error));
    store->bricks_read++;
    for (int z = shape.first[2]; z <= shape.last[2]; z = (z / slab + 1) * slab) {
        const int first[3] = {shape.first[0], shape.first[1], z};
        const int size[3] = {shape.last[0] + 1 - first[0], shape.last[1] + 1 - first[1],
                             VX_MIN(shape.last[2] + 1, (z / slab + 1) * slab) - z};
        vx_voxel_view view;
        void *token = NULL;
        VX_CHECK(vx_poll(error));
        VX_CHECK(source->read(source->context, first, size, &view, &token, error));
        const vx_status status = vx_write_slices(&volume->spec.coding, &view, &shape, z, size[2],
                                                 &store->bricks[index].voxels, error);
        source->release(source->context, token);
        VX_CHECK(status);
    }
    return VX_OK;
}

vx_status vx_brick_load(vx_volume *volume, vx_store *store, size_t index, const vx_source *source,
                        vx_error *error)
{
    vx_brick *brick = &store->bricks[index];
    brick->last_frame = volume->frame;
    brick->last_use = ++store->uses;
    if (brick->voxels.memory)
        return VX_OK;
    vx_status status = read_voxels(volume, store, index, source, error);
    if (status == VX_OK && vx_is_streamed(volume))
        status = vx_brick_find_range(volume, store, index, error);
    if (status != VX_OK)
        vx_brick_drop(store, index);
    return status;
}
