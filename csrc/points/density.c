#include "points/density.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

VX_DECLARE_SOURCE(density);

enum { GROUP = 256, MAX_SIDE = 1 << 24, ROWS_PER_LAUNCH = VX_MAX_ROWS / 4 };

typedef struct {
    const vx_kernel *kernel;
    vx_buffer edges, counters;
    int32_t cells[4];
    float cells_per_length[4];
    uint32_t own_cells; /* 0 where all work-items share one set of counters. */
    uint32_t copies;
} tally;

/* For any float x, x >= value exactly when x >= float_at_least(value). */
static float float_at_least(double value)
{
    const float nearest = (float)VX_CLAMP(value, -FLT_MAX, FLT_MAX);
    return nearest < value ? nextafterf(nearest, INFINITY) : nearest;
}

static vx_status upload_edges(vx_device *device, const vx_density_grid *grid, tally *work, vx_error *error)
{
    const size_t count = (size_t)grid->cells[0] + (size_t)grid->cells[1] + (size_t)grid->cells[2] + 3;
    float *edges = vx_allocate(count, sizeof *edges, error), *edge = edges;
    if (!edges)
        return VX_ERROR_MEMORY;
    for (int axis = 0; axis < 3; axis++) {
        const double width = (grid->high[axis] - grid->low[axis]) / grid->cells[axis];
        work->cells[axis] = grid->cells[axis];
        work->cells_per_length[axis] = float_at_least(1 / width);
        for (int32_t i = 0; i < grid->cells[axis]; i++)
            *edge++ = float_at_least(i * width + grid->low[axis]);
        *edge++ = float_at_least(nextafter(grid->high[axis], INFINITY));
    }
    const vx_status status = vx_buffer_upload(device, edges, count * sizeof *edges, &work->edges, error);
    free(edges);
    return status;
}

static vx_status count_rows(const tally *work, const vx_buffer *positions, uint32_t first, uint32_t count,
                            vx_error *error)
{
    const uint32_t run =
        work->own_cells ? (uint32_t)vx_ceil_div(count, work->copies) : positions->device->info.lanes;
    const size_t group = work->own_cells ? 1 : VX_MIN(GROUP, work->kernel->max_group_size);
    const vx_arg args[] = {VX_BUFFER(*positions),
                           VX_VALUE(first),
                           VX_VALUE(count),
                           VX_VALUE(run),
                           VX_BUFFER(work->edges),
                           VX_VALUE(work->cells),
                           VX_VALUE(work->cells_per_length),
                           VX_BUFFER(work->counters),
                           VX_VALUE(work->own_cells)};
    VX_CHECK(
        vx_launch(work->kernel, (vx_range){{vx_ceil_div(count, run)}, {group}}, args, VX_LEN(args), error));
    return vx_device_finish(positions->device, error);
}

static vx_status count_cloud(const tally *work, const vx_particles *cloud, vx_error *error)
{
    vx_buffer batch = {0};
    vx_status status = VX_OK;
    for (size_t first = 0; first < cloud->count; first += ROWS_PER_LAUNCH) {
        const uint32_t count = (uint32_t)VX_MIN(ROWS_PER_LAUNCH, cloud->count - first);
        VX_TRY(vx_poll(error));
        if (cloud->host)
            VX_TRY(vx_buffer_input(work->kernel->device, cloud->host + 3 * first,
                                   (size_t)count * VX_ROW_BYTES, &batch, error));
        VX_TRY(count_rows(work, cloud->host ? &batch : &cloud->resident, cloud->host ? 0 : (uint32_t)first,
                          count, error));
        vx_buffer_release(&batch);
    }
done:
    vx_buffer_release(&batch);
    return status;
}

static vx_status sum_counters(const tally *work, uint32_t cells, const vx_buffer *totals, vx_error *error)
{
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_rows_kernel(totals->device, vx_source_density, "", "sum_counters", &kernel, error));
    const vx_arg args[] = {VX_BUFFER(work->counters), VX_VALUE(work->copies), VX_VALUE(cells),
                           VX_BUFFER(*totals)};
    const vx_range range = {{cells}, {VX_MIN(GROUP, kernel->max_group_size)}};
    VX_CHECK(vx_launch(kernel, range, args, VX_LEN(args), error));
    return vx_device_finish(totals->device, error);
}

vx_status vx_particles_density(const vx_particles *cloud, const vx_density_grid *grid, vx_buffer *counts,
                               vx_error *error)
{
    *counts = (vx_buffer){0};
    size_t cells = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (grid->cells[axis] < 1 || grid->cells[axis] > MAX_SIDE || !(grid->low[axis] < grid->high[axis]))
            return VX_FAIL(error, VX_ERROR_VALUE, "a grid needs 1 to %d cells and a length on each axis",
                           MAX_SIDE);
        cells = vx_times(cells, (size_t)grid->cells[axis]);
    }
    if (cells > UINT32_MAX)
        return VX_FAIL(error, VX_ERROR_MEMORY, "shape asks for %zu cells, and the limit is %u", cells,
                       UINT32_MAX);

    /* Atomics are slow on a CPU. Each core counts by itself where the particles outweigh the copies.
     */
    vx_device *device = cloud->team.devices[0];
    const uint32_t cores = VX_MAX(device->info.compute_units, 1);
    const bool separate =
        device->info.lanes > 1 && vx_times(cells, cores) <= VX_MIN(4 * cloud->count, 64 * VX_MIB);
    tally work = {.own_cells = separate ? (uint32_t)cells : 0, .copies = separate ? cores : 1};
    vx_status status;
    VX_TRY(vx_buffer_create(device, cells * work.copies * sizeof(uint32_t), &work.counters, error));
    VX_TRY(vx_rows_kernel(device, vx_source_density, "", "count_particles", &work.kernel, error));
    VX_TRY(vx_buffer_zero(&work.counters, error));
    VX_TRY(upload_edges(device, grid, &work, error));
    VX_TRY(count_cloud(&work, cloud, error));
    if (separate)
        VX_TRY(vx_buffer_create(device, cells * sizeof(float), counts, error));
    VX_TRY(sum_counters(&work, (uint32_t)cells, separate ? counts : &work.counters, error));
    if (!separate) {
        *counts = work.counters;
        work.counters = (vx_buffer){0};
    }
done:
    if (status != VX_OK)
        vx_buffer_release(counts);
    vx_buffer_release(&work.counters);
    vx_buffer_release(&work.edges);
    return status;
}
