/* What the host and the kernels that draw meshes and spheres both see. */
#ifndef VX_VOLUME_SURFACE_LAYOUT_H
#define VX_VOLUME_SURFACE_LAYOUT_H

#define VX_MOST_AMBIENT_RAYS 32

typedef struct {
    float shift[3], gain; /* Its own coordinates are scene * gain + shift, and gain is a power of two. */
    float color[3], opacity;
    int layer;
} vx_surface_look;

/* What lighting needs of a fragment. */
typedef struct {
    float normal[3];  /* Of length 1, on the side that the ray met. */
    float direct;     /* The share of direct light that surfaces let through. */
    float start[3];   /* Where rays towards the light begin, in scene space. */
    unsigned blocked; /* A bit for each ambient ray. */
} vx_surfel;

/* One search for each ray's next fragment. */
typedef struct {
    int translucent;     /* Which kind of surface it is for. */
    int ambient_rays;    /* For each fragment; 0 without occlusion. */
    float ambient_reach; /* In scene units. Unbounded rays would leave a room black. */
    float stop_transmittance;
} vx_round;

#ifdef __OPENCL_VERSION__
/* Fragments that a round did not find are missing, which has no opacity, or of the other kind. */
#define IS_OF_ROUND(fragment, peel)                                                                          \
    ((fragment).opacity > 0.0f && ((fragment).opacity < 1.0f) == (peel).translucent)
#define TO_FLOAT3(vector) ((float3)((vector).v[0], (vector).v[1], (vector).v[2]))
#define TO_VEC3(vector) ((vec3){{(vector).x, (vector).y, (vector).z}})
#endif

#endif
