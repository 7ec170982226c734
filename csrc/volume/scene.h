/* What is drawn and from where, in float64 world coordinates, and the same for kernels in scene space. */
#ifndef VX_VOLUME_SCENE_H
#define VX_VOLUME_SCENE_H

#include "volume/drawable.h"
#include "volume/geometry.h"
#include "volume/volume.h"

#define VX_SHORTEST_STEP 1e-3

typedef struct {
    vx_volume *volume;
    vx_transfer *transfer;   /* NULL for a projection to numbers. */
    const vx_source *source; /* NULL unless the volume is streamed. */
    int interpolation;
} vx_scene_layer;

/* A mesh or some spheres. Their numbers in the scene follow those of the volumes. */
typedef struct {
    const vx_drawable *drawable;
    const vx_mesh *mesh; /* NULL for spheres. */
    float color[3], opacity;
} vx_scene_surface;

typedef struct {
    bool lit, directional, shadows, occlusion;
    double direction[3]; /* The way the light travels, of length 1. Shadows need one. */
    double ambient, diffuse, specular, shininess, softness;
} vx_lighting;

typedef struct {
    vx_team team;
    vx_scene_layer layers[VX_MAX_LAYERS];
    vx_scene_surface surfaces[VX_MAX_LAYERS];
    unsigned layer_count, surface_count;
    vx_lighting lighting;
    double step; /* In voxels, or 0 to choose it cell by cell. */
    bool add_colors, skip_empty;
    unsigned clip_count;
    double clip[VX_MAX_CLIP_PLANES][2]
               [3]; /* A point, and a normal of length 1 that points to the kept side. */

    /* Set by vx_scene_open(): scene = (world - centre) * scale, and scale is a power of two. */
    vx_box bounds;
    double centre[3], scale;
} vx_scene;

/* The ray of pixel (x, y) is [0] + x * [1] + y * [2]. Every direction advances 1 along `forward`. Either the
 * origins or the directions are all the same. */
typedef struct {
    double origin[3][3], direction[3][3], forward[3];
    double
        corner[3]; /* Added to (x, y), so that a crop has the very rays of the whole. The third is unused. */
} vx_view;

typedef struct {
    int left, top, right, bottom;
} vx_rect;

/* Checks the scene, locks its volumes and places it in scene space. */
vx_status vx_scene_open(vx_scene *scene, vx_error *error);
void vx_scene_close(vx_scene *scene);

/* The volume's extent in its own index space. */
vx_box vx_index_box(const vx_volume *volume);
/* In the world. */
vx_box vx_surface_box(const vx_scene_surface *surface);
/* Everything but the rays, the canvas and the light volume. */
vx_pass vx_scene_pass(const vx_scene *scene);
/* A layer as a launch on one of its bricks sees it. */
vx_layer vx_scene_brick(const vx_scene *scene, const vx_scene_layer *layer, size_t index);
/* With `advance`, rays start just before the scene, so that a distant eye costs no precision. */
vx_camera vx_scene_camera(const vx_scene *scene, const vx_view *view, bool advance);

/* The pixels within `within` whose rays may meet a box; `to_world` places the box. May be empty. */
vx_rect vx_footprint(const vx_view *view, const double to_world[3][4], vx_box box, vx_rect within);

#endif
