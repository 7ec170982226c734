#include "points/spherical.h"

#include "base/memory.h"
#include "cl/transfer.h"

VX_DECLARE_SOURCE(spherical);

enum { CPU_GROUP = 64 };

typedef struct {
    const vx_team *team;
    const vx_strided *positions, *steps;
    float *out;
    bool spoiled[VX_MAX_DEVICES]; /* It failed while it wrote over positions, so no redoing is right. */
} job;

static const char *build_options(bool wide_steps, bool wide_positions)
{
    static const char *const options[2][2] = {{"", "-DVX_WIDE_POSITIONS"},
                                              {"-DVX_WIDE_STEPS", "-DVX_WIDE_STEPS -DVX_WIDE_POSITIONS"}};
    return options[wide_steps][wide_positions];
}

vx_status vx_queue_move(const vx_buffer *steps, bool wide_steps, const vx_buffer *from, bool wide_from,
                        const vx_buffer *to, uint32_t first, uint32_t count, vx_error *error)
{
    const vx_arg args[] = {VX_BUFFER(*steps), VX_BUFFER(*from), VX_BUFFER(*to), VX_VALUE(first),
                           VX_VALUE(count)};
    return vx_rows_launch(to->device, vx_source_spherical, build_options(wide_steps, wide_from),
                          "move_spherical", count, CPU_GROUP, args, VX_LEN(args), error);
}

static vx_status move_batch(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    job *work = context;
    vx_device *device = work->team->devices[member];
    const vx_strided *positions = work->positions;
    const bool in_place = positions && positions->data == (char *)work->out &&
                          positions->item_bytes == VX_ROW_BYTES && vx_strided_is_packed(positions, 1);
    vx_buffer steps = {0}, from = {0}, to = {0};
    vx_status status;
    VX_TRY(vx_rows_input(device, work->steps, VX_STEPS, first, count, &steps, error));
    if (positions && !in_place)
        VX_TRY(vx_rows_input(device, positions, VX_POSITIONS, first, count, &from, error));
    VX_TRY((in_place ? vx_buffer_in_out : vx_buffer_output)(device, work->out + 3 * first,
                                                            count * VX_ROW_BYTES, &to, error));
    VX_TRY(vx_queue_move(&steps, vx_rows_stay_wide(device, work->steps), in_place ? &to : &from,
                         vx_rows_stay_wide(device, positions), &to, 0, (uint32_t)count, error));
    status = vx_buffer_collect(&to, error);
    work->spoiled[member] = in_place && status != VX_OK;
done:
    vx_buffer_release(&steps);
    vx_buffer_release(&from);
    vx_buffer_release(&to);
    return status;
}

vx_status vx_move_spherical(const vx_team *team, const vx_strided *positions, const vx_strided *steps,
                            float *out, vx_error *error)
{
    job work = {team, positions, steps, out, {false}};
    const vx_team_job batches = {move_batch, &work, steps->count, VX_MIN_ROWS,
                                 vx_rows_batch(team, VX_ROW_BYTES)};
    VX_CHECK(vx_team_run(team, &batches, error));
    for (unsigned i = 0; i < team->count; i++)
        if (work.spoiled[i])
            return VX_FAIL(error, VX_ERROR_DEVICE,
                           "%s failed while it moved positions in place, so some rows of out are wrong; give "
                           "another array as out=",
                           team->devices[i]->info.name);
    return VX_OK;
}

static vx_status convert_batch(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    const job *work = context;
    vx_device *device = work->team->devices[member];
    vx_buffer vectors = {0}, steps = {0};
    const uint32_t rows = (uint32_t)count;
    const vx_arg args[] = {VX_BUFFER(vectors), VX_BUFFER(steps), VX_VALUE(rows)};
    vx_status status;
    VX_TRY(vx_rows_input(device, work->positions, VX_POSITIONS, first, count, &vectors, error));
    VX_TRY(vx_buffer_output(device, work->out + 3 * first, count * VX_ROW_BYTES, &steps, error));
    VX_TRY(vx_rows_launch(device, vx_source_spherical,
                          build_options(false, vx_rows_stay_wide(device, work->positions)), "to_spherical",
                          count, CPU_GROUP, args, VX_LEN(args), error));
    status = vx_buffer_collect(&steps, error);
done:
    vx_buffer_release(&vectors);
    vx_buffer_release(&steps);
    return status;
}

vx_status vx_to_spherical(const vx_team *team, const vx_strided *vectors, float *out, vx_error *error)
{
    job work = {team, vectors, NULL, out, {false}};
    const size_t batch = vx_rows_batch(team, VX_ROW_BYTES) / 4; /* Arctangents take longer than sines. */
    return vx_team_run(team, &(vx_team_job){convert_batch, &work, vectors->count, VX_MIN_ROWS, batch}, error);
}
