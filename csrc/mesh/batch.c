#include "mesh/batch.h"

#include "base/memory.h"

#include <string.h>

VX_DECLARE_SOURCE(mesh_query);

static const double STEP_SECONDS = 0.04;
enum {
    SMALLEST_STEP = 256,
    MOST_GROWTH = 16,
    FEWEST_ROWS = 16,
    SHORTEST_ROW = 8,
    LONGEST_ROW = 4096,
    ROW_BYTES = 64, /* Of a query's inputs and results together, at most. */
    TEAM_BATCH = 8192,
    GROUPS_PER_UNIT = 8,
    MOST_MORE_ARGS = 3,
    /* The first and the largest step, in queries for each compute unit. */
    WIDE_FIRST_POINTS = 512, /* The nearest face to a sphere's centre is found by trying them all. */
    WIDE_FIRST_RAYS = 4096,
    WIDE_STEP = 1 << 18,
    NARROW_FIRST_STEP = 1 << 13,
    NARROW_STEP = 1 << 15
};

typedef struct {
    const vx_mesh *mesh;
    const vx_mesh_queries *queries;
    vx_mesh_batch_run run;
    void *context;
    unsigned row_length;
    size_t steps[VX_MAX_DEVICES];
} batch_job;

size_t vx_mesh_next_step(size_t done, double seconds)
{
    const double growth = seconds * MOST_GROWTH < STEP_SECONDS ? MOST_GROWTH : STEP_SECONDS / seconds;
    return vx_round_up((size_t)((double)done * growth) + 1, SMALLEST_STEP);
}

static double squared_gap(const vx_floats *rows, size_t a, size_t b)
{
    double sum = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double gap = vx_floats_at(rows, 3 * a + axis) - vx_floats_at(rows, 3 * b + axis);
        sum += gap * gap;
    }
    return sum;
}

/* A picture's rays move in small steps, and then jump back beside the first. A wrong guess costs only time.
 */
static unsigned find_row_length(const vx_mesh_queries *queries)
{
    for (size_t column = 0; column < 2; column++) {
        const vx_floats *rows = &queries->inputs[column];
        const size_t longest = VX_MIN(rows->count / FEWEST_ROWS, LONGEST_ROW);
        const double jump = longest ? 64 * squared_gap(rows, 0, 1) : 0;
        for (size_t i = 2; jump > 0 && i <= longest; i++)
            if (squared_gap(rows, i - 1, i) > jump)
                return i >= SHORTEST_ROW && squared_gap(rows, 0, i) < jump ? (unsigned)i : 0;
    }
    return 0;
}

static vx_status load_input(const batch_job *job, size_t column, vx_mesh_load *load, vx_error *error)
{
    static const double unmoved[3] = {0};
    const double *centre = column == 0 ? job->mesh->frame.centre : unmoved;
    vx_floats rows = job->queries->inputs[column];
    if (rows.count <= 1) {
        for (size_t i = 0; i < 3 && i < rows.count * rows.width; i++)
            load->values.constants[column][i] = (float)(vx_floats_at(&rows, i) - centre[i]);
        return VX_OK;
    }
    const size_t row_bytes = rows.width * (rows.is_double ? sizeof(double) : sizeof(float));
    rows.data = (const char *)rows.data + load->first * row_bytes;
    rows.count = load->values.count;
    vx_device *device = load->part->faces.device;
    if (!rows.is_double && centre[0] == 0 && centre[1] == 0 && centre[2] == 0)
        return vx_buffer_input(device, rows.data, rows.count * row_bytes, &load->inputs[column], error);
    return vx_frame_upload(device, &rows, centre, 0, &load->inputs[column], error);
}

static vx_status run_step(const batch_job *job, unsigned member, size_t first, size_t count, vx_error *error)
{
    vx_mesh_load load = {.part = &job->mesh->parts[member],
                         .launch = job->queries->launch,
                         .first = first,
                         .values = {.count = (unsigned)count,
                                    .closed = job->mesh->closed,
                                    .row_length = job->row_length,
                                    .exponent = job->mesh->frame.exponent}};
    vx_status status = VX_OK;
    for (size_t column = 0; column < VX_MESH_INPUTS; column++)
        VX_TRY(load_input(job, column, &load, error));
    VX_TRY(job->run(job->context, &load, error));
done:
    for (size_t column = 0; column < VX_MESH_INPUTS; column++)
        vx_buffer_release(&load.inputs[column]);
    return status;
}

/* One query may cost a million times another, so steps are sized by the time that the last one took. */
static vx_status run_steps(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    batch_job *job = context;
    const size_t units = job->mesh->team.devices[member]->info.compute_units;
    const bool wide = job->mesh->parts[member].tree.wide;
    const size_t most = units * (wide ? WIDE_STEP : NARROW_STEP);
    const size_t wide_first = job->queries->inputs[1].width ? WIDE_FIRST_RAYS : WIDE_FIRST_POINTS;
    size_t *step = &job->steps[member];
    *step = *step ? *step : units * (wide ? wide_first : NARROW_FIRST_STEP);
    for (const size_t end = first + count; first < end;) {
        const size_t size = end - first <= *step + *step / 2 ? end - first : *step;
        const double start = vx_seconds();
        VX_CHECK(vx_poll(error));
        VX_CHECK(run_step(job, member, first, size, error));
        const size_t next = VX_MIN(vx_mesh_next_step(size, vx_seconds() - start), most);
        *step = size >= *step || next < size ? next : *step;
        first += size;
    }
    return VX_OK;
}

vx_status vx_mesh_for_batches(const vx_mesh *mesh, const vx_mesh_queries *queries, vx_mesh_batch_run run,
                              void *context, vx_error *error)
{
    batch_job job = {.mesh = mesh,
                     .queries = queries,
                     .run = run,
                     .context = context,
                     .row_length = find_row_length(queries)};
    const vx_team_job batches = {run_steps, &job, queries->count, TEAM_BATCH,
                                 vx_team_capacity(&mesh->team, ROW_BYTES)};
    return vx_team_run(&mesh->team, &batches, error);
}

/* Enough work-items to fill every compute unit. The kernel's largest group reflects the registers that it
 * takes, and a GPU's unit runs several groups at once. Those that do not fit start late and find little left.
 */
static size_t persistent_items(const vx_kernel *kernel, bool wide)
{
    return kernel->device->info.compute_units * (wide ? 1 : GROUPS_PER_UNIT * kernel->max_group_size);
}

static vx_status launch(const vx_mesh_load *load, const char *name, const vx_mesh_batch *values,
                        const vx_arg *last, size_t last_count, vx_error *error)
{
    const bool wide = load->part->tree.wide;
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_mesh_kernel(load->part, vx_source_mesh_query, name, &kernel, error));
    vx_range range = wide ? (vx_range){{vx_ceil_div(values->count, VX_WIDE_BLOCK)}, {1}}
                          : vx_tree_range(kernel, values->count);

    vx_status status = VX_OK;
    vx_buffer counter = {0};
    /* A CPU's driver already hands out work as cores come free, and gains nothing from the counter. */
    const bool persistent = load->launch == VX_LAUNCH_FASTEST ? !wide : load->launch == VX_LAUNCH_PERSISTENT;
    if (persistent && range.items[0] > persistent_items(kernel, wide)) {
        range.items[0] = persistent_items(kernel, wide);
        VX_TRY(vx_buffer_create(kernel->device, sizeof(uint32_t), &counter, error));
        VX_TRY(vx_buffer_zero(&counter, error));
    }
    enum { FIRST_ARGS = 11 };
    vx_arg args[FIRST_ARGS + VX_MESH_COLUMNS + MOST_MORE_ARGS] = {
        VX_MESH_ARGS(load->part),   VX_VALUE(*values),          VX_BUFFER(counter),
        VX_BUFFER(load->inputs[0]), VX_BUFFER(load->inputs[1]), VX_BUFFER(load->inputs[2]),
        VX_BUFFER(load->inputs[3])};
    memcpy(args + FIRST_ARGS, last, last_count * sizeof *last);
    VX_TRY(vx_launch(kernel, range, args, FIRST_ARGS + last_count, error));
done:
    vx_buffer_release(&counter);
    return status;
}

vx_status vx_mesh_run_kernel(const vx_mesh_load *load, const char *name, const vx_mesh_results *results,
                             size_t first, size_t rows, const vx_arg *more, size_t more_count,
                             vx_error *error)
{
    /* Results that follow each other in the host's memory share a buffer, and come back in one copy. */
    vx_mesh_batch values = load->values;
    vx_buffer buffers[VX_MESH_COLUMNS] = {{0}};
    size_t bytes[VX_MESH_COLUMNS] = {0};
    char *starts[VX_MESH_COLUMNS] = {0};
    vx_arg args[VX_MESH_COLUMNS + MOST_MORE_ARGS];
    for (size_t column = 0, owner = 0; column < results->count; column++) {
        if (results->data[column]) {
            starts[column] = results->data[column] + first * results->row_bytes[column];
            owner = starts[owner] && starts[column] == starts[owner] + bytes[owner] ? owner : column;
            values.start[column] = (unsigned)(bytes[owner] / sizeof(uint32_t));
            bytes[owner] += rows * results->row_bytes[column];
        }
        args[column] = (vx_arg)VX_BUFFER(buffers[results->data[column] ? owner : column]);
    }
    for (size_t i = 0; i < more_count; i++)
        args[results->count + i] = more[i];

    vx_status status = VX_OK;
    for (size_t i = 0; i < results->count; i++)
        if (bytes[i] != 0)
            VX_TRY(vx_buffer_output(load->part->faces.device, starts[i], bytes[i], &buffers[i], error));
    VX_TRY(launch(load, name, &values, args, results->count + more_count, error));
    for (size_t i = 0; i < results->count; i++)
        VX_TRY(vx_buffer_collect(&buffers[i], error));
done:
    for (size_t i = 0; i < results->count; i++)
        vx_buffer_release(&buffers[i]);
    return status;
}
