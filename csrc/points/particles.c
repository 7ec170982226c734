#include "points/particles.h"

#include "base/memory.h"
#include "cl/transfer.h"
#include "points/spherical.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_of(const vx_particles *cloud)
{
    return cloud->count * VX_ROW_BYTES;
}

static float *allocate_rows(const vx_particles *cloud, vx_error *error)
{
    return vx_pages_allocate(bytes_of(cloud), error);
}

/* Staying on one device saves more in copies than much weaker ones could add. */
static vx_team useful_members(const vx_team *team, size_t count)
{
    vx_team partners = vx_team_partners(team);
    partners.count = count == 0 ? 1 : partners.count;
    return partners.count == 1 && count <= vx_team_capacity(&partners, VX_ROW_BYTES) ? partners : *team;
}

static vx_status fill(vx_particles *cloud, const vx_strided *positions, vx_error *error)
{
    if (cloud->team.count == 1 && cloud->count <= vx_team_capacity(&cloud->team, VX_ROW_BYTES)) {
        VX_CHECK(vx_buffer_create(cloud->team.devices[0], bytes_of(cloud), &cloud->resident, error));
        return vx_rows_write(positions, VX_POSITIONS, 0, cloud->count, &cloud->resident, error);
    }
    cloud->host = allocate_rows(cloud, error);
    cloud->spare = cloud->host ? allocate_rows(cloud, error) : NULL;
    if (!cloud->spare)
        return VX_ERROR_MEMORY;
    for (size_t first = 0; first < cloud->count; first += VX_MAX_ROWS) {
        VX_CHECK(vx_poll(error));
        vx_rows_narrow(positions, VX_POSITIONS, first, VX_MIN(VX_MAX_ROWS, cloud->count - first),
                       cloud->host + 3 * first);
    }
    return VX_OK;
}

vx_status vx_particles_create(const vx_team *team, const vx_strided *positions, vx_particles **particles,
                              vx_error *error)
{
    *particles = NULL;
    if (positions->count > UINT32_MAX)
        return VX_FAIL(error, VX_ERROR_VALUE, "positions must have fewer than 2**32 rows, got %zu",
                       positions->count);
    vx_particles *cloud = vx_allocate(1, sizeof *cloud, error);
    if (!cloud)
        return VX_ERROR_MEMORY;
    cloud->team = useful_members(team, positions->count);
    cloud->count = positions->count;
    const vx_status status = fill(cloud, positions, error);
    if (status == VX_OK)
        *particles = cloud;
    else
        vx_particles_destroy(cloud);
    return status;
}

void vx_particles_destroy(vx_particles *cloud)
{
    vx_buffer_release(&cloud->resident);
    vx_pages_free(cloud->host, bytes_of(cloud));
    vx_pages_free(cloud->spare, bytes_of(cloud));
    free(cloud);
}

/* Ends a change that was written to `spare`, to `next`, or in place if `next` is empty. */
static vx_status commit(vx_particles *cloud, vx_buffer *next, vx_status status)
{
    if (status == VX_OK && cloud->host) {
        float *previous = cloud->host;
        cloud->host = cloud->spare;
        cloud->spare = previous;
    } else if (status == VX_OK && next->memory) {
        const vx_buffer previous = cloud->resident;
        cloud->resident = *next;
        *next = previous;
    }
    vx_buffer_release(next);
    return status;
}

static vx_status move_resident(const vx_particles *cloud, const vx_strided *steps, vx_buffer *next,
                               vx_error *error)
{
    vx_device *device = cloud->resident.device;
    const size_t batch = vx_rows_batch(&cloud->team, VX_ROW_BYTES);
    if (cloud->count > batch)
        VX_CHECK(vx_buffer_create(device, bytes_of(cloud), next, error));
    vx_buffer input = {0};
    vx_status status = VX_OK;
    for (size_t first = 0; first < cloud->count; first += batch) {
        const size_t count = VX_MIN(batch, cloud->count - first);
        VX_TRY(vx_poll(error));
        VX_TRY(vx_rows_input(device, steps, VX_STEPS, first, count, &input, error));
        VX_TRY(vx_queue_move(&input, vx_rows_stay_wide(device, steps), &cloud->resident, false,
                             next->memory ? next : &cloud->resident, (uint32_t)first, (uint32_t)count,
                             error));
        VX_TRY(vx_device_finish(device, error));
        vx_buffer_release(&input);
    }
done:
    vx_buffer_release(&input);
    return status;
}

vx_status vx_particles_move(vx_particles *cloud, const vx_strided *steps, vx_error *error)
{
    if (steps->count != cloud->count)
        return VX_FAIL(error, VX_ERROR_VALUE, "steps must have %zu rows, got %zu", cloud->count,
                       steps->count);
    vx_buffer next = {0};
    if (!cloud->host)
        return commit(cloud, &next, move_resident(cloud, steps, &next, error));
    const vx_strided positions = vx_rows_of(cloud->host, cloud->count);
    return commit(cloud, &next, vx_move_spherical(&cloud->team, &positions, steps, cloud->spare, error));
}

static vx_status walk_cloud(vx_particles *cloud, const vx_walk *walk, vx_error *error)
{
    vx_buffer next = {0};
    if (cloud->host)
        return commit(cloud, &next,
                      vx_walk_rows(&cloud->team, walk, cloud->host, cloud->spare, cloud->count, error));
    if (!vx_walk_is_short(cloud->resident.device, walk, cloud->count))
        VX_CHECK(vx_buffer_create(cloud->resident.device, bytes_of(cloud), &next, error));
    const vx_buffer *to = next.memory ? &next : &cloud->resident;
    return commit(cloud, &next, vx_walk_buffer(walk, &cloud->resident, to, 0, cloud->count, error));
}

vx_status vx_particles_walk(vx_particles *cloud, uint64_t key, uint64_t steps, float length, vx_error *error)
{
    if (steps != 0 && cloud->count != 0)
        VX_CHECK(walk_cloud(cloud, &(vx_walk){key, cloud->steps_taken, steps, length}, error));
    cloud->steps_taken += steps;
    return VX_OK;
}

vx_status vx_particles_read(const vx_particles *cloud, float *positions, vx_error *error)
{
    if (!cloud->host)
        return vx_buffer_read(&cloud->resident, 0, positions, bytes_of(cloud), error);
    memcpy(positions, cloud->host, bytes_of(cloud));
    return VX_OK;
}
