#include "points/vertices.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <stdio.h>

VX_DECLARE_SOURCE(vertices);

enum { OUT_ROW_BYTES = 4 * sizeof(float), CPU_RUN = 256, CPU_GROUP = 4, GPU_GROUP = 128 };
/* A larger result would not stay in a CPU's cache. It is streamed past it, which saves reading it first. */
enum { CACHED_ROWS = 1 << 20 };

/* One column of a matrix, as kernels/points/clip_space.h reads it. */
typedef union {
    double whole[4];
    struct {
        float low[4], high[4];
    } split;
} column;

typedef struct {
    const vx_team *team;
    const vx_vertex_job *job;
    size_t matrix; /* The one at work, while batches are of vertices. */
    /* What indices reach into stays on each member from its first batch to the end. */
    vx_buffer vertex_tables[VX_MAX_DEVICES], matrix_tables[VX_MAX_DEVICES];
} pipeline;

/* Some picked vertices under some matrices. Its output is contiguous: one of the two ranges is whole, or 1.
 */
typedef struct {
    size_t first_matrix, matrices, first_picked, picked;
} block;

typedef struct {
    const double *matrices;
    bool has_double;
} matrix_source;

static void convert_matrices(void *context, size_t first, size_t count, void *items)
{
    const matrix_source *source = context;
    column *columns = items;
    for (size_t i = 0; i < 4 * count; i++)
        for (size_t row = 0; row < 4; row++) {
            const double value = source->matrices[16 * (first + i / 4) + 4 * row + i % 4];
            if (source->has_double) {
                columns[i].whole[row] = value;
            } else {
                columns[i].split.high[row] = (float)value;
                columns[i].split.low[row] = (float)(value - columns[i].split.high[row]);
            }
        }
}

static vx_status upload_matrices(vx_device *device, const double *matrices, size_t count, vx_buffer *buffer,
                                 vx_error *error)
{
    matrix_source source = {matrices, device->info.has_double};
    const vx_converter items = {convert_matrices, &source, count, 4 * sizeof(column)};
    VX_CHECK(vx_buffer_create(device, vx_times(count, items.item_bytes), buffer, error));
    return vx_buffer_write_items(buffer, 0, &items, error);
}

static vx_status input_indices(vx_device *device, vx_indices indices, const block *part, vx_buffer *buffer,
                               vx_error *error)
{
    if (!indices.data)
        return VX_OK;
    return vx_buffer_input(device, indices.data + part->first_picked * indices.words,
                           part->picked * indices.words * sizeof *indices.data, buffer, error);
}

static vx_status launch(vx_device *device, const vx_vertex_job *job, const char *name, size_t rows,
                        const vx_arg *args, size_t arg_count, vx_error *error)
{
    const uint32_t lanes = device->info.lanes;
    const unsigned run = lanes == 1 ? 1 : CPU_RUN;
    const bool wide = job->vertices.item_bytes == job->columns * sizeof(double);
    char options[160];
    (void)snprintf(options, sizeof options,
                   "-DVX_LANES=%u -DVX_RUN=%u -DVX_HAS_DOUBLE=%d -DVX_STREAMS=%d -DVX_COLUMNS=%u "
                   "-DVX_WIDE=%d -DVX_PICKS=%d -DVX_INSTANCES=%d",
                   lanes, run, device->info.has_double, lanes > 1 && rows > CACHED_ROWS, job->columns, wide,
                   job->picks.data != NULL, job->instances.data != NULL);
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_kernel_get(device, vx_source_vertices, options, name, &kernel, error));
    const size_t group = lanes == 1 ? GPU_GROUP : CPU_GROUP;
    const vx_range range = {{vx_ceil_div(rows, run)}, {VX_MIN(group, kernel->max_group_size)}};
    return vx_launch(kernel, range, args, arg_count, error);
}

static vx_status queue_plain(const vx_vertex_job *job, const block *part, const vx_buffer *vertices,
                             const vx_buffer *out, vx_error *error)
{
    column matrix[4];
    convert_matrices(&(matrix_source){job->matrices, out->device->info.has_double}, part->first_matrix, 1,
                     matrix);
    const uint32_t rows = (uint32_t)part->picked;
    const vx_arg args[] = {VX_BUFFER(*vertices), VX_VALUE(matrix), VX_BUFFER(*out), VX_VALUE(rows)};
    return launch(out->device, job, "transform_plain", rows, args, VX_LEN(args), error);
}

static vx_status queue_any(const vx_vertex_job *job, const block *part, const vx_buffer *vertices,
                           vx_buffer *matrix_table, const vx_buffer *out, vx_error *error)
{
    vx_device *device = out->device;
    vx_buffer picks = {0}, instances = {0}, own_matrices = {0};
    vx_buffer *matrices = job->instances.data ? matrix_table : &own_matrices;
    const size_t matrix_count = job->instances.data ? job->matrix_count : part->matrices;
    const uint32_t picked = (uint32_t)part->picked, rows = picked * (uint32_t)part->matrices;
    const uint32_t last_vertex = (uint32_t)(job->vertices.count - 1),
                   last_matrix = (uint32_t)(matrix_count - 1);
    const vx_arg args[] = {VX_BUFFER(*vertices),
                           VX_VALUE(last_vertex),
                           VX_BUFFER(picks),
                           VX_VALUE(job->picks.words),
                           VX_VALUE(picked),
                           VX_BUFFER(*matrices),
                           VX_VALUE(last_matrix),
                           VX_BUFFER(instances),
                           VX_VALUE(job->instances.words),
                           VX_BUFFER(*out),
                           VX_VALUE(rows)};
    vx_status status;
    if (!matrices->memory)
        VX_TRY(
            upload_matrices(device, job->matrices + 16 * part->first_matrix, matrix_count, matrices, error));
    VX_TRY(input_indices(device, job->picks, part, &picks, error));
    VX_TRY(input_indices(device, job->instances, part, &instances, error));
    status = launch(device, job, "transform_any", rows, args, VX_LEN(args), error);
done:
    vx_buffer_release(&picks);
    vx_buffer_release(&instances);
    vx_buffer_release(&own_matrices);
    return status;
}

static vx_status transform_block(pipeline *work, unsigned member, const block *part, vx_error *error)
{
    const vx_vertex_job *job = work->job;
    vx_device *device = work->team->devices[member];
    vx_buffer own_vertices = {0}, out = {0};
    vx_buffer *vertices = job->picks.data ? &work->vertex_tables[member] : &own_vertices;
    vx_status status;
    if (!vertices->memory)
        VX_TRY(vx_strided_input(device, &job->vertices, job->picks.data ? 0 : part->first_picked,
                                job->picks.data ? job->vertices.count : part->picked, vertices, error));
    VX_TRY(vx_buffer_output(device, job->out + 4 * (part->first_matrix * job->picked + part->first_picked),
                            part->matrices * part->picked * OUT_ROW_BYTES, &out, error));
    if (part->matrices == 1 && !job->picks.data && !job->instances.data)
        VX_TRY(queue_plain(job, part, vertices, &out, error));
    else
        VX_TRY(queue_any(job, part, vertices, &work->matrix_tables[member], &out, error));
    status = vx_buffer_collect(&out, error);
done:
    vx_buffer_release(&own_vertices);
    vx_buffer_release(&out);
    return status;
}

static vx_status vertex_batch(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    pipeline *work = context;
    return transform_block(work, member, &(block){work->matrix, 1, first, count}, error);
}

static vx_status matrix_batch(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    pipeline *work = context;
    return transform_block(work, member, &(block){first, count, 0, work->job->picked}, error);
}

static vx_status run_batches(pipeline *work, vx_error *error)
{
    const vx_vertex_job *job = work->job;
    const size_t rows = vx_rows_batch(work->team, VX_MAX(job->vertices.item_bytes, OUT_ROW_BYTES));
    const size_t passes = job->instances.data ? 1 : job->matrix_count;
    if (passes > 1 && job->picked <= VX_MIN(rows, 4 * (size_t)VX_MIN_ROWS)) {
        const size_t weight =
            VX_MAX(job->picked, 4 * sizeof(column) / OUT_ROW_BYTES); /* Of a matrix, in rows. */
        const vx_team_job batches = {matrix_batch, work, passes, vx_ceil_div(VX_MIN_ROWS, weight),
                                     rows / weight};
        return vx_team_run(work->team, &batches, error);
    }
    for (work->matrix = 0; work->matrix < passes; work->matrix++)
        VX_CHECK(vx_team_run(work->team, &(vx_team_job){vertex_batch, work, job->picked, VX_MIN_ROWS, rows},
                             error));
    return VX_OK;
}

vx_status vx_transform_vertices(const vx_team *team, const vx_vertex_job *job, vx_error *error)
{
    if (job->picked == 0)
        return VX_OK;
    if (job->vertices.count == 0 || (job->instances.data && job->matrix_count == 0))
        return VX_FAIL(error, VX_ERROR_VALUE, "the indices have nothing to pick from");
    pipeline work = {.team = team, .job = job};
    const vx_status status = run_batches(&work, error);
    for (unsigned i = 0; i < team->count; i++) {
        vx_buffer_release(&work.vertex_tables[i]);
        vx_buffer_release(&work.matrix_tables[i]);
    }
    return status;
}
