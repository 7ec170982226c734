#include "grid/fall.h"

#include "base/memory.h"
#include "cl/transfer.h"
#include "grid/fall_plan.h"

#include <stdio.h>
#include <string.h>

VX_DECLARE_SOURCE(swap_axes);

enum { ENGINE_ARGS = 4, MAX_RULE_ARGS = 4, MAX_QUEUED_LAUNCHES = 4096 };

typedef struct {
    const vx_fall *fall;
    vx_fall_plan plan;
    vx_fall_layout layout;
    const vx_kernel *kernel;
    size_t band_workers;
    vx_buffer carry, counters, scratch;
} run;

vx_status vx_grid_cells(const uint32_t size[3], size_t *cells, vx_error *error)
{
    *cells = vx_times(vx_times(size[0], size[1]), size[2]);
    if (*cells <= (size_t)1 << 31 && VX_MAX(size[0], VX_MAX(size[1], size[2])) <= 1u << 30)
        return VX_OK;
    return VX_FAIL(error, VX_ERROR_MEMORY, "a grid may have 2^31 cells and 2^30 on a side, got %u x %u x %u",
                   size[2], size[1], size[0]);
}

/* Only the built kernel tells how large its groups may be, so a plan may have to be made again. */
static vx_status plan_and_build(vx_device *device, run *job, vx_error *error)
{
    const vx_fall *fall = job->fall;
    const vx_fall_plan *plan = &job->plan;
    for (size_t max_group = device->info.max_group_size; max_group > 0;) {
        VX_CHECK(vx_fall_lay_out(&device->info, fall, max_group, &job->plan, &job->layout, error));
        char options[256];
        const bool in_bands = plan->strategy == VX_BY_BANDS;
        (void)snprintf(options, sizeof options,
                       "%s -DSTRATEGY=%d -DVX_LANES=%u -DGROUP_X=%d -DGROUP_Y=%d -DROWS=%d -DAHEAD=%d",
                       fall->rule.options, plan->strategy, in_bands ? device->info.lanes : 1, plan->group_x,
                       plan->group_y, in_bands ? 0 : plan->rows, plan->ahead);
        vx_rule_text text = fall->rule;
        text.options = options;
        text.kernel_name = "fall";
        VX_CHECK(vx_rule_take(device, &text, &job->kernel, error));
        /* NVIDIA reports 256 for every kernel, and fits any to the group size that it requires. */
        const size_t items = (size_t)plan->group_x * (size_t)plan->group_y;
        if (items <= job->kernel->max_group_size || device->info.is_nvidia)
            return VX_OK;
        max_group = job->kernel->max_group_size;
        vx_rule_return(job->kernel);
        job->kernel = NULL;
    }
    return VX_FAIL(error, VX_ERROR_DEVICE, "%s cannot run this rule; choose another device",
                   device->info.name);
}

static vx_status allocate(vx_device *device, run *job, vx_error *error)
{
    const vx_fall_layout *grid = &job->layout;
    if (grid->depth < grid->layers) {
        const size_t layer_cells = (size_t)grid->height * (size_t)grid->width;
        VX_CHECK(vx_buffer_create(device, 2 * layer_cells * sizeof(float), &job->carry, error));
    }
    if (job->plan.strategy == VX_BY_BANDS) {
        /* PoCL deals groups in large helpings; with twice as many as cores, most cores get one. */
        job->band_workers =
            grid->tiles == 1 ? 1 : 4 * (size_t)VX_MIN(device->info.compute_units, grid->tiles);
        const size_t bytes = job->band_workers * 2 * grid->band_cells * sizeof(float);
        VX_CHECK(vx_buffer_create(device, bytes, &job->scratch, error));
    } else if (job->plan.strategy != VX_BY_EXCHANGE) {
        return VX_OK;
    }
    const size_t counters = vx_round_up(VX_FALL_FINISHED + grid->tiles / grid->tiles_across, 32);
    VX_CHECK(vx_buffer_create(device, counters * sizeof(uint32_t), &job->counters, error));
    return vx_buffer_zero(&job->counters, error);
}

static vx_status launch_tasks(vx_device *device, run *job, vx_error *error)
{
    vx_fall_layout *grid = &job->layout;
    const vx_fall_plan *plan = &job->plan;
    vx_arg args[ENGINE_ARGS + MAX_RULE_ARGS] = {VX_VALUE(*grid), VX_BUFFER(job->carry),
                                                VX_BUFFER(job->counters), VX_BUFFER(job->scratch)};
    memcpy(args + ENGINE_ARGS, job->fall->args, job->fall->arg_count * sizeof *args);

    const size_t tiles = VX_MAX(grid->tiles, 1);
    const size_t tasks = tiles * vx_ceil_div((size_t)grid->layers, (size_t)grid->depth);
    const size_t tile_cells =
        (size_t)(grid->own_height + 2 * grid->margin_y) * (size_t)(grid->own_width + 2 * grid->margin_x);
    const size_t task_work = vx_times(tile_cells * (size_t)grid->depth, job->fall->cell_cost);
    /* Fewer tiles than compute units leave some idle, and take no less time. */
    const size_t units = VX_MAX(device->info.compute_units, 1);
    const size_t busy_units = VX_MIN(units, tiles);
    const size_t batch = VX_MAX(VX_UNIT_WORK / VX_MAX(task_work, 1), 1) * busy_units;

    size_t queued_tasks = 0, queued_launches = 0;
    for (size_t first = 0; first < tasks; first += grid->task_count) {
        if (queued_tasks >= batch || queued_launches == MAX_QUEUED_LAUNCHES) {
            VX_CHECK(vx_device_finish(device, error));
            VX_CHECK(vx_poll(error));
            queued_tasks = queued_launches = 0;
        }
        const size_t ready = plan->strategy == VX_BY_EXCHANGE ? tasks - first : tiles - first % tiles;
        grid->first_task = (unsigned)first;
        grid->task_count = (unsigned)VX_MIN(ready, batch);
        const size_t groups = job->band_workers ? job->band_workers : grid->task_count;
        const size_t x = (size_t)plan->group_x, y = (size_t)plan->group_y;
        VX_CHECK(vx_launch(job->kernel, (vx_range){{groups * x, y}, {x, y}}, args,
                           ENGINE_ARGS + job->fall->arg_count, error));
        /* A band's worker draws one ticket more than it gets tasks. */
        grid->first_ticket += grid->task_count + (unsigned)job->band_workers;
        queued_tasks += grid->task_count;
        queued_launches++;
    }
    return VX_OK;
}

static vx_status check_exchange(const run *job, vx_error *error)
{
    uint32_t stalled = 0;
    VX_CHECK(
        vx_buffer_read(&job->counters, VX_FALL_STALLED * sizeof stalled, &stalled, sizeof stalled, error));
    if (stalled)
        return VX_FAIL(error, VX_ERROR_DEVICE,
                       "%s stopped running a work-group that it had started; update its driver",
                       job->counters.device->info.name);
    return VX_OK;
}

vx_status vx_fall_run(vx_device *device, const vx_fall *fall, vx_error *error)
{
    size_t cells = 0;
    VX_CHECK(vx_grid_cells(fall->size, &cells, error));
    if (cells == 0)
        return VX_OK;
    run job = {.fall = fall};
    vx_status status;
    VX_TRY(plan_and_build(device, &job, error));
    VX_TRY(allocate(device, &job, error));
    VX_TRY(launch_tasks(device, &job, error));
    if (job.plan.strategy == VX_BY_EXCHANGE && job.carry.memory)
        status = check_exchange(&job, error);
done:
    vx_buffer_release(&job.scratch);
    vx_buffer_release(&job.counters);
    vx_buffer_release(&job.carry);
    vx_rule_return(job.kernel);
    return status;
}

vx_status vx_swap_axes(const vx_buffer *from, const uint32_t size[3], const vx_buffer *to, vx_error *error)
{
    vx_device *device = from->device;
    const uint32_t lanes = device->info.lanes, cells = size[0] * size[1] * size[2];
    char options[32];
    (void)snprintf(options, sizeof options, "-DVX_LANES=%u", lanes);
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_kernel_get(device, vx_source_swap_axes, options, "swap_axes", &kernel, error));

    const size_t side = lanes == 1 ? 32 : lanes, x = lanes == 1 ? 32 : 1, y = lanes == 1 ? 8 : 1;
    const size_t squares = vx_ceil_div(size[0], side) * vx_ceil_div(size[1], side) * size[2];
    const vx_arg args[] = {VX_BUFFER(*from), VX_BUFFER(*to), VX_VALUE(size[1]), VX_VALUE(size[0]),
                           VX_VALUE(cells)};
    return vx_launch(kernel, (vx_range){{squares * x, y}, {x, y}}, args, VX_LEN(args), error);
}
