#include "volume/light_grid.h"

#include "base/memory.h"
#include "volume/brick.h"
#include "volume/sweep.h"

VX_DECLARE_SOURCE(extinction);

enum {
    MOST_CPU_CELLS = 1 << 22,
    MOST_GPU_CELLS = 1 << 24,
    FEWEST_CELLS =
        1 << 19, /* Small volumes get cells finer than their voxels, and small budgets this many. */
    LONGEST_SIDE = 4096,
    BYTES_PER_CELL = 16,  /* Extinction, light, a sweep's scratch, and two copies of the result. */
    BUDGET_PER_CELL = 24, /* Step maps may keep a quarter of a budget, and buffers are rounded up. */
    MOST_SAMPLES = 4
};

static double most_cells(const vx_scene *scene)
{
    double most = MOST_GPU_CELLS;
    for (unsigned i = 0; i < scene->team.count; i++)
        if (scene->team.devices[i]->info.kind == VX_CPU)
            most = fmin(most, MOST_CPU_CELLS);
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (vx_is_streamed(scene->layers[i].volume))
            most = fmin(most, (double)scene->layers[i].volume->spec.budget / BUDGET_PER_CELL);
    return fmin(fmax(most, FEWEST_CELLS), (double)vx_team_capacity(&scene->team, BYTES_PER_CELL));
}

static double column_length(const double map[3][4], int column)
{
    return hypot(hypot(map[0][column], map[1][column]), map[2][column]);
}

vx_light_grid vx_light_grid_plan(const vx_scene *scene)
{
    const vx_volume *first = scene->layers[0].volume;
    vx_box box = vx_index_box(first);
    double finest = first->values.voxel_length, extent[3];
    for (unsigned i = 1; i < scene->layer_count; i++) {
        const vx_volume *volume = scene->layers[i].volume;
        double to_first[3][4];
        vx_compose(first->to_index, volume->spec.to_world, to_first);
        box = vx_box_union(box, vx_box_transform(to_first, vx_index_box(volume)));
        finest = fmin(finest, volume->values.voxel_length);
    }
    for (int i = 0; i < 3; i++)
        extent[i] = (box.high[i] - box.low[i]) * column_length(first->spec.to_world, i);

    vx_light_grid grid = {.cell_size = fmin(finest, cbrt(extent[0] * extent[1] * extent[2] / FEWEST_CELLS))};
    grid.cell_size = fmax(grid.cell_size, fmax(fmax(extent[0], extent[1]), extent[2]) / LONGEST_SIDE);
    const double most = most_cells(scene);
    for (;;) {
        for (int i = 0; i < 3; i++)
            grid.size[i] = 2 + (uint32_t)fmax(round(extent[i] / grid.cell_size), 1);
        if ((double)grid.size[0] * grid.size[1] * grid.size[2] <= most)
            break;
        grid.cell_size *= 1.01;
    }
    double to_first[3][4] = {{0}};
    for (int i = 0; i < 3; i++) {
        to_first[i][i] = (box.high[i] - box.low[i]) / (grid.size[i] - 2);
        to_first[i][3] = box.low[i] - to_first[i][i] / 2;
    }
    vx_compose(first->spec.to_world, to_first, grid.to_world);
    return grid;
}

vx_light_cells vx_light_grid_cells(const vx_light_grid *grid, const vx_scene *scene)
{
    vx_light_cells cells = {.cell_size = (float)(grid->cell_size * scene->scale)};
    for (int i = 0; i < 3; i++) {
        cells.size[i] = cells.high[i] = (int)grid->size[i];
        for (int k = 0; k < 4; k++)
            cells.to_scene[i][k] =
                (float)((grid->to_world[i][k] - (k == 3 ? scene->centre[i] : 0)) * scene->scale);
    }
    return cells;
}

vx_status vx_cells_launch(const vx_kernel *kernel, vx_light_cells *cells, double cost, const vx_arg *args,
                          size_t arg_count, vx_error *error)
{
    const vx_device_info *info = &kernel->device->info;
    const int width = cells->high[0] - cells->low[0], height = cells->high[1] - cells->low[1];
    const int begin = cells->low[2], end = cells->high[2];
    if (width <= 0 || height <= 0)
        return VX_OK;
    const double samples = (info->kind == VX_CPU ? 4e6 : 8e6) * info->compute_units;
    const int slices = (int)VX_CLAMP(samples / (cost * width * height), 1, LONGEST_SIDE);
    for (int z = begin; z < end; z += slices) {
        if (z > begin)
            VX_CHECK(vx_device_finish(kernel->device, error));
        VX_CHECK(vx_poll(error));
        cells->low[2] = z, cells->high[2] = VX_MIN(z + slices, end);
        vx_range range = {{1, (size_t)height, (size_t)(cells->high[2] - z)}, {1, 1, 1}};
        if (info->lanes == 1 && kernel->max_group_size >= 64)
            range = (vx_range){{(size_t)width, range.items[1], range.items[2]}, {16, 4, 1}};
        VX_CHECK(vx_launch(kernel, range, args, arg_count, error));
    }
    cells->low[2] = begin, cells->high[2] = end;
    return VX_OK;
}

/* Narrows `cells` to those that may hold a sample of the brick. */
static void find_cells(const vx_light_grid *grid, const vx_volume *volume, const vx_layer *brick,
                       vx_light_cells *cells)
{
    double from_world[3][4], to_grid[3][4];
    (void)vx_invert(grid->to_world, from_world);
    vx_compose(from_world, volume->spec.to_world, to_grid);
    const float *low = brick->region_low, *high = brick->region_high;
    const vx_box region = {{low[0], low[1], low[2]}, {high[0], high[1], high[2]}};
    const vx_box box = vx_box_transform(to_grid, vx_box_intersection(region, vx_index_box(volume)));
    for (int i = 0; i < 3; i++) {
        cells->low[i] = (int)fmax(floor(box.low[i]), 1);
        cells->high[i] = (int)fmin(ceil(box.high[i]) + 1, grid->size[i] - 1);
    }
}

static vx_status add_layer(const vx_light_grid *grid, const vx_scene *scene, unsigned member, unsigned index,
                           const vx_buffer *extinction, vx_error *error)
{
    const vx_scene_layer *layer = &scene->layers[index];
    const int is_surface = layer->transfer->is_surface;
    const vx_sweep sweep = {.scene = scene,
                            .member = member,
                            .layers = layer,
                            .layer_count = 1,
                            .mode = is_surface ? VX_MODE_ISO : VX_MODE_COMPOSITE,
                            .pass = vx_scene_pass(scene)};
    const int samples =
        (int)VX_CLAMP(round(grid->cell_size / layer->volume->values.voxel_length), 2, MOST_SAMPLES);
    const double cost = pow(samples, 3) * (layer->interpolation == VX_CUBIC ? 8 : 1);
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_sweep_kernel(&sweep, vx_source_extinction, "add_extinction", false, &kernel, error));
    for (uint32_t brick = 0; brick < layer->volume->brick_count; brick++) {
        vx_stage stage;
        vx_stage_begin(&sweep, &brick, &stage);
        VX_CHECK(vx_stage_load(&sweep, 0, brick, false, &stage, error));
        if (!stage.block.layers[0].present)
            continue;
        vx_light_cells cells = vx_light_grid_cells(grid, scene);
        find_cells(grid, layer->volume, stage.block.layers, &cells);
        const vx_arg args[] = {VX_VALUE(cells),
                               VX_VALUE(sweep.pass.rays),
                               VX_VALUE(stage.block.layers[0]),
                               VX_VALUE(samples),
                               VX_VALUE(is_surface),
                               VX_BUFFER(stage.voxels[0]),
                               VX_BUFFER(stage.transfers[0]),
                               VX_BUFFER(*extinction)};
        VX_CHECK(vx_cells_launch(kernel, &cells, cost, args, VX_LEN(args), error));
    }
    return VX_OK;
}

vx_status vx_light_grid_extinction(const vx_light_grid *grid, const vx_scene *scene, unsigned member,
                                   vx_buffer *extinction, vx_error *error)
{
    VX_CHECK(vx_buffer_create(scene->team.devices[member], vx_light_grid_count(grid) * sizeof(float),
                              extinction, error));
    VX_CHECK(vx_buffer_zero(extinction, error));
    for (unsigned i = 0; i < scene->layer_count; i++)
        VX_CHECK(add_layer(grid, scene, member, i, extinction, error));
    return VX_OK;
}
