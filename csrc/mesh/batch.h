/* Feeds a mesh's query kernels in batches that fit the device and take a fraction of a second. */
#ifndef VX_MESH_BATCH_H
#define VX_MESH_BATCH_H

#include "mesh/mesh.h"

enum { VX_MESH_INPUTS = 4 };

typedef enum { VX_LAUNCH_FASTEST, VX_LAUNCH_PLAIN, VX_LAUNCH_PERSISTENT } vx_mesh_launch;

typedef struct {
    size_t count;
    /* Origins or points, directions, tmin and tmax. Each has `count` rows, or one for all, or is unused. */
    vx_floats inputs[VX_MESH_INPUTS];
    vx_mesh_launch launch;
} vx_mesh_queries;

/* The arrays that a kernel fills, with the bytes of one row of each. */
typedef struct {
    size_t count;
    size_t row_bytes[VX_MESH_COLUMNS];
    char *data[VX_MESH_COLUMNS];
} vx_mesh_results;

/* Some of the queries, on one device. */
typedef struct {
    const vx_mesh_part *part;
    vx_mesh_launch launch;
    size_t first;
    vx_mesh_batch values;
    vx_buffer inputs[VX_MESH_INPUTS];
} vx_mesh_load;

/* Calls `run` for each batch, from a thread for each device. */
typedef vx_status (*vx_mesh_batch_run)(void *context, const vx_mesh_load *load, vx_error *error);
vx_status vx_mesh_for_batches(const vx_mesh *mesh, const vx_mesh_queries *queries, vx_mesh_batch_run run,
                              void *context, vx_error *error);

/* Runs a kernel of mesh_query.cl, and waits for the `rows` rows of its results, which go from row `first` on.
 * `more` follows the results among the kernel's arguments. */
vx_status vx_mesh_run_kernel(const vx_mesh_load *load, const char *name, const vx_mesh_results *results,
                             size_t first, size_t rows, const vx_arg *more, size_t more_count,
                             vx_error *error);

/* The size for the next step of a job whose cost is unknown, after a step of `done` items took `seconds`. */
size_t vx_mesh_next_step(size_t done, double seconds);

#endif
