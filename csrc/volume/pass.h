/* Launches a kernel over some rays and one brick of each layer. */
#ifndef VX_VOLUME_PASS_H
#define VX_VOLUME_PASS_H

#include "cl/launch.h"
#include "volume/scene.h"

/* The buffers are borrowed; any but `states` may be empty. */
typedef struct {
    const vx_scene *scene;
    unsigned member; /* Of the scene's team. */
    const vx_scene_layer *layers;
    unsigned layer_count;
    int mode;
    bool finds_depth;
    bool is_painted; /* A projection is for a picture, where only the colour of its value matters. */
    vx_pass pass;
    vx_buffer own_rays, ray_list, states, fragments, light_grid;
    vx_buffer image; /* If given, the kernel writes pixels and no state. */
    double floor;    /* Of a sum, as a stored value. */

    /* Called between launches with the share of the work that is done. May be NULL. */
    vx_status (*report)(void *context, double done, vx_error *error);
    void *context;
} vx_sweep;

/* One brick of each layer, as kernels take them. */
typedef struct {
    vx_pass pass;
    vx_layer layers[VX_MAX_LAYERS];
} vx_scene_block;

typedef struct {
    vx_scene_block block;
    vx_buffer voxels[VX_MAX_LAYERS], cells[VX_MAX_LAYERS], transfers[VX_MAX_LAYERS];
} vx_stage;

static inline vx_device *vx_sweep_device(const vx_sweep *sweep)
{
    return sweep->scene->team.devices[sweep->member];
}

static inline vx_store *vx_sweep_store(const vx_sweep *sweep, unsigned layer)
{
    return &sweep->layers[layer].volume->stores[sweep->member];
}

/* Whether one launch region covers the layers, so that the state need not be read or even kept. */
bool vx_sweep_is_whole(const vx_sweep *sweep);

/* Geometry only: no layer is present yet. */
void vx_stage_begin(const vx_sweep *sweep, const uint32_t *bricks, vx_stage *stage);

/* A kernel that begins with SCENE_PARAMETERS, built for these layers. With `geometry_only`, one build serves
 * all. */
vx_status vx_sweep_kernel(const vx_sweep *sweep, const char *source, const char *name, bool geometry_only,
                          const vx_kernel **kernel, vx_error *error);
/* `more` are the arguments after SCENE_PARAMETERS. */
vx_status vx_stage_launch(const vx_sweep *sweep, vx_stage *stage, const vx_kernel *kernel, vx_range range,
                          const vx_arg *more, size_t more_count, vx_error *error);

static inline vx_rect vx_rays_rect(const vx_rays *rays)
{
    return (vx_rect){rays->left, rays->top, rays->right, rays->bottom};
}

/* The launch that FOR_PACKETS expects with one lane. */
vx_range vx_warps_launch(const vx_kernel *kernel, const vx_rays *rays);
/* Narrows `rays` to a rectangle, and gives the launch that FOR_PACKETS expects for it. */
vx_range vx_rays_launch(const vx_kernel *kernel, vx_rays *rays, vx_rect rect);
/* Lays out `count` rays that have no rows of their own so that a packet gets neighbours. */
void vx_rays_in_line(const vx_device *device, size_t count, vx_rays *rays);

#endif
