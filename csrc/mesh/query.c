#include "mesh/query.h"

#include "base/memory.h"
#include "cl/host_block.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *kernel;
    const vx_mesh_results *results;
} row_query;

static vx_status fill_rows(void *context, const vx_mesh_load *load, vx_error *error)
{
    const row_query *query = context;
    return vx_mesh_run_kernel(load, query->kernel, query->results, load->first, load->values.count, NULL, 0,
                              error);
}

vx_status vx_mesh_query(const vx_mesh *mesh, const char *kernel, const vx_mesh_queries *queries,
                        const vx_mesh_results *results, vx_error *error)
{
    row_query query = {kernel, results};
    return vx_mesh_for_batches(mesh, queries, fill_rows, &query, error);
}

enum { HIT_BYTES = 32, FACE_COLUMN = 1, PIECE_CROSSINGS = 1 << 20 };
static const vx_mesh_results HIT_COLUMNS = {VX_MESH_COLUMNS, {4, 4, 8, 12, 4}, {0}};

/* The crossings of consecutive rays. */
struct vx_crossing_piece {
    size_t first_ray, ray_count, count;
    vx_mesh_results hits; /* In one allocation, */
    vx_host_block *block; /* which is this one unless it is NULL. */
    vx_crossing_piece *next;
};

typedef struct {
    int64_t *counts;
    vx_mutex lock;
    vx_crossing_piece *pieces; /* Newest first. */
} crossing_job;

static void free_piece(vx_crossing_piece *piece)
{
    if (piece->block)
        vx_host_block_return(piece->block);
    else
        free(piece->hits.data[0]);
    free(piece);
}

/* Lists the crossings of the load's rays from `begin` to `end`; `offsets` leaves the others no room. */
static vx_status add_piece(crossing_job *job, const vx_mesh_load *load, const vx_buffer *leaves,
                           const uint32_t *offsets, size_t begin, size_t end, vx_error *error)
{
    vx_crossing_piece *piece = vx_allocate(1, sizeof *piece, error);
    if (!piece)
        return VX_ERROR_MEMORY;
    *piece = (vx_crossing_piece){load->first + begin, end - begin, offsets[end], HIT_COLUMNS, NULL, NULL};
    char **columns = piece->hits.data;
    vx_status status = VX_OK;
    vx_buffer starts = {0}, heaps = {0};
    vx_device *device = load->part->faces.device;
    VX_TRY(vx_buffer_create(device, piece->count * VX_MESH_HIT_WORDS * sizeof(float), &heaps, error));
    VX_TRY(vx_buffer_input(device, offsets, (end + 1) * sizeof *offsets, &starts, error));
    if (piece->count * HIT_BYTES >= VX_MIB)
        VX_TRY(vx_host_block_take(device, VX_FOR_RESULTS, piece->count * HIT_BYTES, &piece->block, error));
    columns[0] = piece->block ? piece->block->data : vx_allocate(piece->count, HIT_BYTES, error);
    VX_TRY(columns[0] ? VX_OK : VX_ERROR_MEMORY);
    for (size_t i = 1; i < VX_MESH_COLUMNS; i++)
        columns[i] = columns[i - 1] + piece->count * HIT_COLUMNS.row_bytes[i - 1];

    vx_mesh_load part = *load;
    part.values.count = (unsigned)end;
    const vx_arg more[] = {VX_BUFFER(starts), VX_BUFFER(heaps), VX_BUFFER(*leaves)};
    VX_TRY(vx_mesh_run_kernel(&part, "cast_all", &piece->hits, 0, piece->count, more, VX_LEN(more), error));
    vx_lock(&job->lock);
    piece->next = job->pieces;
    job->pieces = piece;
    vx_unlock(&job->lock);
done:
    vx_buffer_release(&starts);
    vx_buffer_release(&heaps);
    if (status != VX_OK)
        free_piece(piece);
    return status;
}

/* A batch that failed on one device is done again on another, and its first pieces must not count twice. */
static void drop_pieces(crossing_job *job, size_t first_ray, size_t end_ray)
{
    vx_lock(&job->lock);
    for (vx_crossing_piece **link = &job->pieces; *link;) {
        vx_crossing_piece *piece = *link;
        if (piece->first_ray < end_ray && piece->first_ray + piece->ray_count > first_ray) {
            *link = piece->next;
            free_piece(piece);
        } else {
            link = &piece->next;
        }
    }
    vx_unlock(&job->lock);
}

/* Counts and lists on the same device, since devices may round a ray differently. */
static vx_status list_crossings(void *context, const vx_mesh_load *load, vx_error *error)
{
    crossing_job *job = context;
    const size_t rays = load->values.count;
    uint32_t *counts = vx_allocate(2 * rays + 1, sizeof *counts, error);
    if (!counts)
        return VX_ERROR_MEMORY;
    uint32_t *offsets = counts + rays;
    drop_pieces(job, load->first, load->first + rays);

    vx_status status = VX_OK;
    vx_mesh_results counting = HIT_COLUMNS;
    counting.data[FACE_COLUMN] = (char *)counts;
    const vx_buffer none = {0};
    vx_buffer leaves = {0};
    if (load->part->tree.wide && !load->part->instances.memory) {
        const vx_arg list = VX_BUFFER(leaves);
        VX_TRY(vx_buffer_create(load->part->faces.device, rays * (1 + VX_LISTED_LEAVES) * sizeof(int32_t),
                                &leaves, error));
        VX_TRY(vx_mesh_run_kernel(load, "list_leaves", &(vx_mesh_results){0}, 0, rays, &list, 1, error));
    }
    const vx_arg more[] = {VX_BUFFER(none), VX_BUFFER(none), VX_BUFFER(leaves)};
    VX_TRY(vx_mesh_run_kernel(load, "cast_all", &counting, 0, rays, more, VX_LEN(more), error));

    for (size_t begin = 0, end = 0; begin < rays; begin = end) {
        memset(offsets, 0, (begin + 1) * sizeof *offsets);
        do {
            offsets[end + 1] = offsets[end] + counts[end];
            job->counts[load->first + end] = counts[end];
            end++;
        } while (end < rays && (uint64_t)offsets[end] + counts[end] <= PIECE_CROSSINGS);
        if (offsets[end] > VX_TREE_MAX_BOXES)
            VX_TRY(VX_FAIL(error, VX_ERROR_VALUE, "ray %zu has more than the %d crossings that can be listed",
                           load->first + begin, VX_TREE_MAX_BOXES));
        VX_TRY(vx_poll(error));
        if (offsets[end] != 0)
            VX_TRY(add_piece(job, load, &leaves, offsets, begin, end, error));
    }
done:
    vx_buffer_release(&leaves);
    free(counts);
    return status;
}

vx_status vx_mesh_cast_all(const vx_mesh *mesh, const vx_mesh_queries *rays, int64_t *offsets,
                           vx_crossing_piece **pieces, vx_error *error)
{
    crossing_job job = {.counts = offsets + 1};
    vx_mutex_init(&job.lock);
    const vx_status status = vx_mesh_for_batches(mesh, rays, list_crossings, &job, error);
    *pieces = job.pieces;
    offsets[0] = 0;
    for (size_t i = 0; status == VX_OK && i < rays->count; i++)
        offsets[i + 1] += offsets[i];
    return status;
}

static void copy_bytes(void *context, unsigned thread, size_t first, size_t end)
{
    char *const *to_and_from = context;
    memcpy(to_and_from[0] + first, to_and_from[1] + first, end - first);
}

void vx_crossings_copy(const vx_crossing_piece *pieces, const int64_t *offsets,
                       const vx_mesh_results *results)
{
    for (const vx_crossing_piece *piece = pieces; piece; piece = piece->next) {
        for (size_t i = 0; i < VX_MESH_COLUMNS; i++) {
            const size_t bytes = HIT_COLUMNS.row_bytes[i];
            char *to_and_from[] = {results->data[i] + (size_t)offsets[piece->first_ray] * bytes,
                                   piece->hits.data[i]};
            vx_run_ranges(piece->count * bytes, 2, copy_bytes, to_and_from);
        }
    }
}

void vx_crossings_free(vx_crossing_piece *pieces)
{
    while (pieces) {
        vx_crossing_piece *next = pieces->next;
        free_piece(pieces);
        pieces = next;
    }
}
