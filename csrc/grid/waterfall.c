#include "grid/waterfall.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <stdio.h>

VX_DECLARE_SOURCE(waterfall);

typedef struct {
    vx_buffer source, transmit, out;
} grids;

static void release(grids *buffers)
{
    vx_buffer_release(&buffers->source);
    vx_buffer_release(&buffers->transmit);
    vx_buffer_release(&buffers->out);
}

/* With `is_swapped`, the buffers hold the job's grids with x and y exchanged. */
static vx_status pour(vx_device *device, const vx_waterfall_job *job, const grids *buffers, bool is_swapped,
                      vx_error *error)
{
    const size_t side = 2 * (size_t)job->radius + 1;
    vx_buffer weights = {0};
    if (job->weights)
        VX_CHECK(vx_buffer_input(device, job->weights, side * side * sizeof(float), &weights, error));

    char options[64];
    (void)snprintf(options, sizeof options, "-DRADIUS=%d -DCOMBINE=%d -DHAS_TRANSMIT=%d", job->radius,
                   job->combine, job->transmit != NULL);
    const vx_arg args[] = {VX_BUFFER(buffers->source), VX_BUFFER(buffers->transmit), VX_BUFFER(weights),
                           VX_BUFFER(buffers->out)};
    const vx_fall fall = {
        .size = {job->size[is_swapped], job->size[!is_swapped], job->size[2]},
        .axis = is_swapped ? 1 : job->axis,
        .reverse = job->reverse,
        .wrap = job->wrap,
        .rule = {.source = vx_source_waterfall,
                 .options = options,
                 .parameters = "float value, int dy, int dx",
                 .expression = job->expression},
        .args = args,
        .arg_count = VX_LEN(args),
        .reach = job->radius,
        .input_count = job->transmit ? 2 : 1,
        .cell_cost = 7 + side * side * (job->expression ? 4 : 1),
        .plan = job->plan,
    };
    const vx_status status = vx_fall_run(device, &fall, error);
    vx_buffer_release(&weights);
    return status;
}

/* Neighbours in a layer must be neighbours in memory. The result's buffer holds the swapped source. */
static vx_status pour_along_x(vx_device *device, const vx_waterfall_job *job, const grids *given,
                              vx_error *error)
{
    grids swapped = {.source = given->out};
    vx_status status;
    VX_TRY(vx_swap_axes(&given->source, job->size, &swapped.source, error));
    if (job->transmit) {
        VX_TRY(vx_buffer_create(device, given->out.bytes, &swapped.transmit, error));
        VX_TRY(vx_swap_axes(&given->transmit, job->size, &swapped.transmit, error));
    }
    VX_TRY(vx_buffer_create(device, given->out.bytes, &swapped.out, error));
    VX_TRY(pour(device, job, &swapped, true, error));
    const uint32_t size[3] = {job->size[1], job->size[0], job->size[2]};
    status = vx_swap_axes(&swapped.out, size, &given->out, error);
done:
    swapped.source = (vx_buffer){0};
    release(&swapped);
    return status;
}

vx_status vx_waterfall(vx_device *device, const vx_waterfall_job *job, float *out, vx_error *error)
{
    if (job->axis < 0 || job->axis > 2 || job->combine < VX_SUM || job->combine > VX_MINIMUM ||
        job->radius < 0 || job->radius > VX_MAX_RADIUS)
        return VX_FAIL(error, VX_ERROR_VALUE, "axis, combine or radius is out of range");
    size_t cells = 0;
    VX_CHECK(vx_grid_cells(job->size, &cells, error));
    if (cells == 0)
        return VX_OK;

    const size_t bytes = vx_times(cells, sizeof(float));
    grids buffers = {0};
    vx_status status;
    VX_TRY(vx_buffer_input(device, job->source, bytes, &buffers.source, error));
    if (job->transmit)
        VX_TRY(vx_buffer_input(device, job->transmit, bytes, &buffers.transmit, error));
    VX_TRY(vx_buffer_output(device, out, bytes, &buffers.out, error));
    VX_TRY(job->axis == 0 ? pour_along_x(device, job, &buffers, error)
                          : pour(device, job, &buffers, false, error));
    status = vx_buffer_collect(&buffers.out, error);
done:
    release(&buffers);
    return status;
}
