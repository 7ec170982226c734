#include "grid/flood.h"

#include "base/memory.h"
#include "cl/transfer.h"
#include "grid/fall.h"

#include <math.h>
#include <stdio.h>

VX_DECLARE_SOURCE(flood);
VX_DECLARE_SOURCE(flood_blocks);

enum {
    PLANE_CELLS = VX_BLOCK * VX_BLOCK,
    BLOCKS_PER_WAIT = 1024, /* For each compute unit: some tens of milliseconds. */
    MAX_QUEUED_ROUNDS = 256,
    FEWEST_SLOTS = 16,
    ROUND_PERIOD = 6, /* Kernels use the round modulo 2 and 3. */
};

typedef struct {
    vx_device *device;
    bool by_rows; /* As on a CPU. */
    vx_flood_layout layout;
    const vx_kernel *settle;
    vx_buffer source, blocks, limits, state;
    uint32_t header[VX_FLOOD_HEADER]; /* The state's, as last read. */
} run;

static vx_flood_layout lay_out(const vx_flood_job *job, size_t cells)
{
    vx_flood_layout grid = {
        .cells = (unsigned)cells,
        .block_count = 1,
        .block_height = VX_MIN(job->size[1], VX_BLOCK),
        .block_depth = VX_MIN(job->size[2], VX_BLOCK),
        .barred_move = job->barred_move,
        .source_is_bytes = job->source_is_bytes,
        .winning_infinity = job->combine == VX_MAXIMUM ? INFINITY : -INFINITY,
    };
    for (int axis = 0; axis < 3; axis++) {
        grid.size[axis] = job->size[axis];
        grid.blocks[axis] = (unsigned)vx_ceil_div(job->size[axis], VX_BLOCK);
        grid.block_count *= grid.blocks[axis];
    }
    return grid;
}

static vx_status take_rule(const vx_flood_job *job, run *flood, vx_error *error)
{
    static const char *const parameters[3] = {"float value, int dz, int dy, int dx",
                                              "float value, int dz, int dx, int dy",
                                              "float value, int dx, int dy, int dz"};
    char options[128];
    (void)snprintf(options, sizeof options, "-DVX_LANES=%d -DCOMBINE=%d -DHAS_LIMIT=%d -DHAS_BARRED_MOVE=%d",
                   flood->by_rows ? VX_BLOCK : 1, job->combine, job->limit != NULL, job->barred_move >= 0);
    const vx_rule_text text = {vx_source_flood, "settle", options, parameters[job->swapped_axis],
                               job->expression};
    return vx_rule_take(flood->device, &text, &flood->settle, error);
}

/* Runs pack_blocks or unpack_blocks over this many blocks. */
static vx_status convert(const run *flood, const char *name, const vx_flood_layout *grid, size_t blocks,
                         const vx_buffer *const buffers[4], vx_error *error)
{
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_kernel_get(flood->device, vx_source_flood_blocks,
                           flood->by_rows ? "-DVX_LANES=16" : "-DVX_LANES=1", name, &kernel, error));
    const size_t group = flood->by_rows ? 1 : VX_MIN(64, kernel->max_group_size);
    const vx_arg args[] = {VX_VALUE(*grid), VX_BUFFER(*buffers[0]), VX_BUFFER(*buffers[1]),
                           VX_BUFFER(*buffers[2]), VX_BUFFER(*buffers[3])};
    return vx_launch(kernel, (vx_range){{blocks * grid->block_depth * group}, {group}}, args, VX_LEN(args),
                     error);
}

static vx_status pack(const vx_flood_job *job, run *flood, vx_error *error)
{
    vx_device *device = flood->device;
    const vx_flood_layout *grid = &flood->layout;
    const size_t cells = grid->cells, blocks = (size_t)grid->block_count + 1;
    const size_t block_bytes = sizeof(float) * VX_BLOCK * grid->block_height * grid->block_depth;
    const size_t words = vx_round_up(VX_FLOOD_HEADER + blocks * VX_FLOOD_WORDS_PER_BLOCK, 32);
    const vx_buffer none = {0};
    vx_buffer passable = {0}, limit = {0};
    vx_status status;
    VX_TRY(vx_buffer_create(device, vx_times(blocks, block_bytes), &flood->blocks, error));
    VX_TRY(vx_buffer_create(device, words * sizeof(uint32_t), &flood->state, error));
    VX_TRY(vx_buffer_zero(&flood->state, error));
    VX_TRY(vx_buffer_input(device, job->source, cells * (job->source_is_bytes ? 1 : sizeof(float)),
                           &flood->source, error));
    if (job->passable)
        VX_TRY(vx_buffer_input(device, job->passable, cells, &passable, error));
    if (job->limit) {
        vx_flood_layout of_floats = *grid;
        of_floats.source_is_bytes = false;
        VX_TRY(vx_buffer_create(device, flood->blocks.bytes, &flood->limits, error));
        VX_TRY(vx_buffer_input(device, job->limit, cells * sizeof(float), &limit, error));
        VX_TRY(convert(flood, "pack_blocks", &of_floats, blocks,
                       (const vx_buffer *[]){&limit, &none, &flood->limits, &none}, error));
    }
    status = convert(flood, "pack_blocks", grid, blocks,
                     (const vx_buffer *[]){&flood->source, &passable, &flood->blocks, &flood->state}, error);
done:
    vx_buffer_release(&limit);
    vx_buffer_release(&passable);
    return status;
}

static vx_status launch_round(run *flood, uint64_t round, size_t groups, vx_error *error)
{
    flood->layout.round = (unsigned)(round % ROUND_PERIOD);
    const size_t group = flood->by_rows ? 1 : PLANE_CELLS;
    const vx_arg args[] = {VX_VALUE(flood->layout), VX_BUFFER(flood->blocks), VX_BUFFER(flood->limits),
                           VX_BUFFER(flood->state)};
    return vx_launch(flood->settle, (vx_range){{groups * group}, {group}}, args, VX_LEN(args), error);
}

static vx_status read_header(run *flood, vx_error *error)
{
    VX_CHECK(vx_buffer_read(&flood->state, 0, flood->header, sizeof flood->header, error));
    return vx_poll(error);
}

static uint64_t rounds_to_cross(const vx_flood_layout *grid)
{
    return (uint64_t)grid->blocks[0] + grid->blocks[1] + grid->blocks[2];
}

/* One round of `count` blocks, or many rounds if they are small. */
static vx_status advance_by_rows(run *flood, uint32_t count, uint64_t *round, vx_error *error)
{
    vx_flood_layout *grid = &flood->layout;
    /* A flood that goes on and on is following corridors, and has little to do in each block. */
    grid->few_blocks = *round > 2 * rounds_to_cross(grid) ? 64 : 8;
    if (count <= grid->few_blocks) {
        grid->item_limit = BLOCKS_PER_WAIT;
        VX_CHECK(launch_round(flood, *round, 1, error));
        VX_CHECK(read_header(flood, error));
        *round += flood->header[VX_FLOOD_ROUND] - grid->round;
        return VX_OK;
    }
    const uint32_t units = VX_MAX(flood->device->info.compute_units, 1);
    for (grid->first_item = 0; grid->first_item < count; grid->first_item = grid->item_limit) {
        grid->item_limit = grid->first_item + units * BLOCKS_PER_WAIT;
        grid->first_ticket = flood->header[VX_FLOOD_TICKETS];
        VX_CHECK(launch_round(flood, *round, 4 * (size_t)units, error));
        VX_CHECK(read_header(flood, error));
    }
    ++*round;
    return VX_OK;
}

/* Where a flood follows corridors, a round is quicker than a launch. One launch then runs rounds for as long
 * as they are small. Its work-groups wait for each other, which needs a fence for the whole device. */
static vx_status advance_in_a_chain(run *flood, size_t groups, uint64_t *round, vx_error *error)
{
    static const uint32_t zero = 0;
    vx_flood_layout *grid = &flood->layout;
    VX_CHECK(vx_buffer_fill(&flood->state, VX_FLOOD_TICKETS * sizeof zero,
                            (VX_FLOOD_FINISHED + 1 - VX_FLOOD_TICKETS) * sizeof zero, &zero, sizeof zero,
                            error));
    grid->few_blocks = 2 * (unsigned)groups;
    grid->chained_rounds = BLOCKS_PER_WAIT / 2;
    VX_CHECK(launch_round(flood, *round, groups, error));
    grid->chained_rounds = 0;
    VX_CHECK(read_header(flood, error));
    *round += flood->header[VX_FLOOD_ROUND] - 1;
    return VX_OK;
}

/* Asking a GPU costs as much as several empty rounds, so the longer a flood has run, the less often it is
 * asked. */
static vx_status advance_by_lines(run *flood, uint64_t *round, vx_error *error)
{
    const vx_flood_layout *grid = &flood->layout;
    const size_t units = VX_MAX(flood->device->info.compute_units, 1),
                 most_blocks = grid->block_count / 2 + 1;
    const vx_device_info *info = &flood->device->info;
    const size_t waiting = flood->header[VX_FLOOD_COUNTS + *round % 3],
                 chain = VX_CLAMP(2 * waiting, FEWEST_SLOTS, VX_MAX(units, FEWEST_SLOTS));
    if ((info->is_nvidia || info->kind == VX_CPU) && *round > rounds_to_cross(grid) && waiting <= chain)
        return advance_in_a_chain(flood, chain, round, error);
    const uint64_t affordable = VX_CLAMP(units * BLOCKS_PER_WAIT / most_blocks, 1, MAX_QUEUED_ROUNDS);
    const uint64_t rounds = VX_MIN(VX_MAX(rounds_to_cross(grid) / 2 + 1, *round / 4), affordable);
    for (uint64_t i = 0; i < rounds; i++, ++*round)
        VX_CHECK(launch_round(flood, *round, VX_MIN(most_blocks, 4 * units), error));
    return read_header(flood, error);
}

static vx_status refuse_restless(const vx_flood_job *job, vx_error *error)
{
    const bool is_max = job->combine == VX_MAXIMUM;
    return VX_FAIL(
        error, VX_ERROR_VALUE,
        "the flood never settles: with combine=\"%s\", spread=\"%.200s\" keeps %s values as cells pass "
        "them to and fro; it should give no %s than value, or use combine=\"%s\"",
        is_max ? "max" : "min", job->expression, is_max ? "raising" : "lowering", is_max ? "more" : "less",
        is_max ? "min" : "max");
}

static vx_status settle(const vx_flood_job *job, run *flood, vx_error *error)
{
    const uint32_t *header = flood->header;
    if (flood->by_rows)
        VX_CHECK(read_header(flood, error));
    uint64_t round = 0;
    do {
        VX_CHECK(flood->by_rows ? advance_by_rows(flood, header[VX_FLOOD_COUNTS + round % 3], &round, error)
                                : advance_by_lines(flood, &round, error));
        /* A path without a loop has no more steps than there are cells in the blocks that it changed. */
        const uint64_t most_rounds = ((uint64_t)header[VX_FLOOD_CHANGED] + 1) * VX_FLOOD_MAX_SWEEPS;
        if (header[VX_FLOOD_RESTLESS] || round > most_rounds)
            return refuse_restless(job, error);
    } while (header[VX_FLOOD_COUNTS + round % 3] != 0);
    return VX_OK;
}

vx_status vx_flood(vx_device *device, const vx_flood_job *job, float *out, vx_error *error)
{
    if ((job->combine != VX_MAXIMUM && job->combine != VX_MINIMUM) || job->swapped_axis < 0 ||
        job->swapped_axis > 2)
        return VX_FAIL(error, VX_ERROR_VALUE, "combine or the swapped axis is out of range");
    size_t cells = 0;
    VX_CHECK(vx_grid_cells(job->size, &cells, error));
    if (cells == 0)
        return VX_OK;

    run flood = {.device = device, .by_rows = device->info.lanes > 1, .layout = lay_out(job, cells)};
    vx_buffer result = {0};
    vx_status status;
    VX_TRY(take_rule(job, &flood, error));
    VX_TRY(vx_buffer_output(device, out, vx_times(cells, sizeof(float)), &result, error));
    VX_TRY(pack(job, &flood, error));
    VX_TRY(settle(job, &flood, error));
    VX_TRY(convert(&flood, "unpack_blocks", &flood.layout, flood.layout.block_count,
                   (const vx_buffer *[]){&flood.source, &flood.blocks, &result, &flood.state}, error));
    VX_TRY(read_header(&flood, error));
    /* A value that multiplies as it goes round does come to rest, but only by overflowing. */
    if (flood.header[VX_FLOOD_INFINITE_RESULT] && !flood.header[VX_FLOOD_INFINITE_SOURCE])
        VX_TRY(refuse_restless(job, error));
    status = vx_buffer_collect(&result, error);
done:
    vx_buffer_release(&result);
    vx_buffer_release(&flood.state);
    vx_buffer_release(&flood.limits);
    vx_buffer_release(&flood.blocks);
    vx_buffer_release(&flood.source);
    vx_rule_return(flood.settle);
    return status;
}
