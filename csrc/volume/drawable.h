/* What drawing needs of a mesh, besides its tree, or of spheres, on each device of a team. It never changes.
 */
#ifndef VX_VOLUME_DRAWABLE_H
#define VX_VOLUME_DRAWABLE_H

#include "mesh/mesh.h"

typedef struct {
    vx_buffer colors, normals; /* Three floats for each vertex or sphere; either may be empty. */
    vx_buffer spheres;         /* Centres and radii, in the frame. */
    vx_tree tree;              /* Over the spheres. */
} vx_drawable_part;

typedef struct vx_drawable {
    uint64_t serial;
    vx_team team;
    vx_mesh_frame frame;
    bool is_mesh;
    size_t count; /* Of vertices or spheres. */
    vx_drawable_part parts[VX_MAX_DEVICES];
} vx_drawable;

/* `colors` may be NULL. So may `smooth`; else it holds the vertices and faces that the mesh was made of. */
vx_status vx_drawable_of_mesh(const vx_mesh *mesh, const float *colors, const vx_mesh_source *smooth,
                              vx_drawable **drawable, vx_error *error);

typedef struct {
    size_t count;
    const float *centres;
    const float *radii;
    size_t radius_count; /* 1 or `count`. */
    const float *colors; /* May be NULL. */
} vx_spheres;

/* A sphere whose centre is not finite is left out. */
vx_status vx_drawable_of_spheres(const vx_team *team, const vx_spheres *spheres, vx_drawable **drawable,
                                 vx_error *error);
void vx_drawable_destroy(vx_drawable *drawable);

#endif
