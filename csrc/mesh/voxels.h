/* Turns a mesh into voxels, on the first device of its team. */
#ifndef VX_MESH_VOXELS_H
#define VX_MESH_VOXELS_H

#include "mesh/mesh.h"

/* Voxel centres in the world, x first. */
typedef struct {
    size_t size[3];
    double first[3], step[3];
} vx_voxel_grid;

/* A new buffer of floats, x fastest: 1 inside and 0 outside, or the distance, negative inside. */
vx_status vx_mesh_voxelize(const vx_mesh *mesh, const vx_voxel_grid *grid, bool signed_distance,
                           vx_buffer *voxels, vx_error *error);

#endif
