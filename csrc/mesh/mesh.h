/* A triangle mesh, with its instances, on each device of a team. It never changes, so any thread may use it.
 */
#ifndef VX_MESH_MESH_H
#define VX_MESH_MESH_H

#include "cl/team.h"
#include "mesh/frame.h"
#include "mesh/tree.h"

/* What one device holds. */
typedef struct {
    vx_buffer faces; /* Three vertex numbers for each face. */
    vx_buffer triangles;
    vx_tree tree;
    vx_buffer instances; /* Empty for a mesh that stands by itself. */
    vx_tree instance_tree;
} vx_mesh_part;

typedef struct {
    vx_team team;
    vx_mesh_frame frame; /* Of the whole scene. */
    size_t vertex_count, face_count;
    bool closed; /* Every edge is in an even number of faces. */
    bool *used;  /* Whether each vertex is in a face. */
    vx_mesh_part parts[VX_MAX_DEVICES];
} vx_mesh;

typedef struct {
    vx_floats vertices;
    const uint32_t *faces;
    size_t face_count;
    const double *instances; /* Row-major 4x4 matrices, or NULL for a mesh that stands by itself. */
    size_t instance_count;
} vx_mesh_source;

/* Fills MESH_PARAMETERS of kernels/mesh/scene.h. */
#define VX_MESH_ARGS(part)                                                                                   \
    VX_BUFFER((part)->tree.nodes), VX_BUFFER((part)->triangles), VX_BUFFER((part)->instance_tree.nodes),     \
        VX_BUFFER((part)->instance_tree.order), VX_BUFFER((part)->instances)

vx_status vx_mesh_create(const vx_team *team, const vx_mesh_source *source, vx_mesh **mesh, vx_error *error);
/* A new mesh with the faces and the tree's shape of `model`; the source's faces are not read. */
vx_status vx_mesh_refit(const vx_mesh *model, const vx_mesh_source *source, vx_mesh **mesh, vx_error *error);
void vx_mesh_destroy(vx_mesh *mesh);

/* Boxes in a frame's coordinates, which lie within its bounds. */
vx_boxes vx_boxes_in_frame(const vx_buffer *buffer, size_t count, const vx_mesh_frame *frame);

/* A kernel of `source`, which includes scene.h and needs no lanes of its own, built to suit `part`. */
vx_status vx_mesh_kernel(const vx_mesh_part *part, const char *source, const char *name,
                         const vx_kernel **kernel, vx_error *error);

#endif
