/* Kernels work in float32, in coordinates that suit the mesh: (world - centre) * 2 ^ exponent. */
#ifndef VX_MESH_FRAME_H
#define VX_MESH_FRAME_H

#include "cl/transfer.h"
#include "mesh/layout.h"

typedef struct {
    double low[3], high[3]; /* The bounds, in the world. */
    double centre[3];
    int exponent;
} vx_mesh_frame;

/* Rows of `width` numbers, 1 or 3. */
typedef struct {
    const void *data;
    size_t count, width;
    bool is_double;
} vx_floats;

static inline double vx_floats_at(const vx_floats *rows, size_t index)
{
    return rows->is_double ? ((const double *)rows->data)[index] : ((const float *)rows->data)[index];
}

/* Around the `used` vertices, so that a stray one costs the rest no precision. Fails, with its number, on any
 * vertex that is not finite or too large. */
vx_status vx_frame_around(const vx_floats *vertices, const bool *used, vx_mesh_frame *frame, vx_error *error);

/* The frame around `count` row-major 4x4 matrices applied to `mesh`, and each one's record and box in it. */
vx_status vx_frame_instances(const vx_mesh_frame *mesh, const double *matrices, size_t count,
                             vx_mesh_frame *scene, vx_mesh_instance *instances, float *boxes,
                             vx_error *error);

/* A new buffer of the float32 values of (rows - centre) * 2 ^ exponent. `centre` has three entries. */
vx_status vx_frame_upload(vx_device *device, const vx_floats *rows, const double *centre, int exponent,
                          vx_buffer *buffer, vx_error *error);

#endif
