#include "points/walk.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <stdlib.h>

VX_DECLARE_SOURCE(walk);

/* One work-item's steps follow each other, however idle the rest of the device is. */
enum { MAX_STEPS_PER_LAUNCH = 1 << 16, CPU_GROUP = 4, MIN_BATCH = 256 };

/* Particles times steps that take some tens of milliseconds. */
static size_t launch_budget(const vx_device *device)
{
    const vx_device_info *info = &device->info;
    const size_t per_unit = info->kind == VX_CPU ? (size_t)info->lanes << 20 : (size_t)1 << 23;
    return per_unit * VX_MAX(info->compute_units, 1);
}

/* The kernel counts steps in 32 bits, so a launch ends where they wrap. */
static uint32_t steps_in_launch(const vx_device *device, uint64_t step, uint64_t left, size_t rows)
{
    const uint64_t affordable = VX_CLAMP(launch_budget(device) / VX_MAX(rows, 1), 1, MAX_STEPS_PER_LAUNCH);
    const uint64_t until_wrap = ((uint64_t)1 << 32) - (uint32_t)step;
    return (uint32_t)VX_MIN(left, VX_MIN(affordable, until_wrap));
}

bool vx_walk_is_short(const vx_device *device, const vx_walk *walk, size_t count)
{
    return count <= VX_MAX_ROWS &&
           steps_in_launch(device, walk->first_step, walk->steps, count) == walk->steps;
}

vx_status vx_walk_buffer(const vx_walk *walk, const vx_buffer *from, const vx_buffer *to,
                         size_t first_particle, size_t count, vx_error *error)
{
    vx_device *device = to->device;
    for (size_t start = 0; start < count; start += VX_MAX_ROWS) {
        const uint32_t first = (uint32_t)start, rows = (uint32_t)VX_MIN(VX_MAX_ROWS, count - start);
        const uint32_t particle = (uint32_t)(first_particle + start);
        for (uint64_t done = 0; done < walk->steps;) {
            const uint64_t step = walk->first_step + done, key = walk->key + (step >> 32);
            const uint32_t key_words[2] = {(uint32_t)key, (uint32_t)(key >> 32)}, low_step = (uint32_t)step;
            const uint32_t steps = steps_in_launch(device, step, walk->steps - done, rows);
            const vx_buffer *source = done == 0 ? from : to;
            const vx_arg args[] = {VX_BUFFER(*source), VX_BUFFER(*to),     VX_VALUE(first),
                                   VX_VALUE(rows),     VX_VALUE(particle), VX_VALUE(key_words),
                                   VX_VALUE(low_step), VX_VALUE(steps),    VX_VALUE(walk->length)};
            VX_CHECK(vx_poll(error));
            VX_CHECK(vx_rows_launch(device, vx_source_walk, "", "walk", rows, CPU_GROUP, args, VX_LEN(args),
                                    error));
            VX_CHECK(vx_device_finish(device, error));
            done += steps;
        }
    }
    return VX_OK;
}

typedef struct {
    const vx_team *team;
    vx_walk walk;
    const float *from;
    float *to;
} job;

static vx_status walk_batch(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    const job *work = context;
    vx_device *device = work->team->devices[member];
    vx_buffer from = {0}, to = {0};
    vx_status status;
    VX_TRY(vx_buffer_input(device, work->from + 3 * first, count * VX_ROW_BYTES, &from, error));
    VX_TRY(vx_buffer_output(device, work->to + 3 * first, count * VX_ROW_BYTES, &to, error));
    VX_TRY(vx_walk_buffer(&work->walk, &from, &to, first, count, error));
    status = vx_buffer_collect(&to, error);
done:
    vx_buffer_release(&from);
    vx_buffer_release(&to);
    return status;
}

static vx_status walk_leg(const job *work, size_t count, vx_error *error)
{
    const size_t most = vx_rows_batch(work->team, VX_ROW_BYTES);
    const size_t least = vx_round_up(VX_MIN_ROWS / work->walk.steps + 1, MIN_BATCH);
    return vx_team_run(work->team, &(vx_team_job){walk_batch, (void *)work, count, least, most}, error);
}

vx_status vx_walk_rows(const vx_team *team, const vx_walk *walk, const float *from, float *to, size_t count,
                       vx_error *error)
{
    /* Legs alternate between `to` and a spare array, since a batch that fails is done again from its input.
     */
    const uint64_t legs = (walk->steps - 1) / MAX_STEPS_PER_LAUNCH + 1;
    float *spare = legs > 1 ? vx_allocate(count, VX_ROW_BYTES, error) : NULL;
    if (legs > 1 && !spare)
        return VX_ERROR_MEMORY;
    vx_status status = VX_OK;
    for (uint64_t leg = 0; leg < legs && status == VX_OK; leg++) {
        const uint64_t done = leg * MAX_STEPS_PER_LAUNCH;
        const uint64_t steps = VX_MIN(walk->steps - done, MAX_STEPS_PER_LAUNCH);
        const job work = {team,
                          {walk->key, walk->first_step + done, steps, walk->length},
                          from,
                          (legs - leg) % 2 ? to : spare};
        status = walk_leg(&work, count, error);
        from = work.to;
    }
    free(spare);
    return status;
}
