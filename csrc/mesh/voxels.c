#include "mesh/voxels.h"

#include "base/memory.h"
#include "mesh/batch.h"

VX_DECLARE_SOURCE(mesh_voxels);

enum {
    LONGEST_SIDE = 1 << 24, /* A float counts this far. */
    FIRST_STEP = 512,       /* Work-items for each compute unit. */
    LARGEST_STEP = 1 << 26
};

typedef struct {
    const vx_mesh_part *part;
    vx_mesh_grid grid;
    vx_buffer votes, voxels;
} voxel_job;

static vx_status run_items(const voxel_job *job, const char *name, uint32_t axis, uint64_t count,
                           vx_error *error)
{
    vx_device *device = job->votes.device;
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_mesh_kernel(job->part, vx_source_mesh_voxels, name, &kernel, error));
    size_t step = (size_t)device->info.compute_units * FIRST_STEP;
    for (uint64_t first = 0, end = 0; first < count; first = end) {
        end = VX_MIN(first + step, count);
        const vx_arg args[] = {VX_MESH_ARGS(job->part), VX_VALUE(job->grid), VX_VALUE(first),
                               VX_VALUE(end),           VX_VALUE(axis),      VX_BUFFER(job->votes),
                               VX_BUFFER(job->voxels)};
        const double start = vx_seconds();
        VX_CHECK(vx_poll(error));
        VX_CHECK(vx_launch(kernel, vx_tree_range(kernel, (size_t)(end - first)), args, VX_LEN(args), error));
        if (end < count)
            VX_CHECK(vx_device_finish(device, error));
        const size_t next = vx_mesh_next_step(step, vx_seconds() - start);
        step = VX_MIN(next, LARGEST_STEP);
    }
    return VX_OK;
}

vx_status vx_mesh_voxelize(const vx_mesh *mesh, const vx_voxel_grid *grid, bool signed_distance,
                           vx_buffer *voxels, vx_error *error)
{
    voxel_job job = {
        .part = &mesh->parts[0], .grid.closed = mesh->closed, .grid.exponent = mesh->frame.exponent};
    size_t count = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (grid->size[axis] < 1 || grid->size[axis] > LONGEST_SIDE)
            return VX_FAIL(error, VX_ERROR_VALUE, "shape must be from 1 to %d on each axis, got %zu",
                           LONGEST_SIDE, grid->size[axis]);
        job.grid.size[axis] = (unsigned)grid->size[axis];
        job.grid.first[axis] = (float)(grid->first[axis] - mesh->frame.centre[axis]);
        job.grid.step[axis] = (float)grid->step[axis];
        if (!(job.grid.step[axis] > 0))
            return VX_FAIL(error, VX_ERROR_VALUE, "voxels must have a size, got %g", grid->step[axis]);
        count = vx_times(count, grid->size[axis]);
    }

    vx_status status = VX_OK;
    vx_device *device = mesh->team.devices[0];
    VX_TRY(vx_buffer_create(device, vx_times(count, sizeof(float)), &job.voxels, error));
    VX_TRY(vx_buffer_create(device, vx_round_up(count, 128), &job.votes, error));
    VX_TRY(vx_buffer_zero(&job.votes, error));
    for (uint32_t axis = 0; axis < (mesh->closed ? 1 : 3); axis++)
        VX_TRY(run_items(&job, "vote_rows", axis, count / job.grid.size[axis], error));
    const size_t runs = vx_ceil_div(count, job.part->tree.wide ? VX_WIDE_VOXEL_RUN : 1);
    VX_TRY(signed_distance ? run_items(&job, "fill_distances", 0, runs, error)
                           : run_items(&job, "fill_occupancy", 0, count, error));
    VX_TRY(vx_device_finish(device, error));
done:
    vx_buffer_release(&job.votes);
    if (status != VX_OK)
        vx_buffer_release(&job.voxels);
    *voxels = job.voxels;
    return status;
}
