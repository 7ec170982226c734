/* A picture, a projection or a depth map of a scene, on every device of its team. */
#ifndef VX_VOLUME_FRAME_H
#define VX_VOLUME_FRAME_H

#include "volume/scene.h"

enum { VX_MAX_IMAGE_SIDE = 1 << 16, VX_MAX_ANTIALIAS = 8 };

typedef enum {
    VX_OUTPUT_BYTES,          /* RGBA */
    VX_OUTPUT_FLOATS,         /* RGBA */
    VX_OUTPUT_PROJECTION,     /* A float in the data's units. */
    VX_OUTPUT_RAW_PROJECTION, /* Two floats: as stored, less the stored zero, and the ray's length. */
    VX_OUTPUT_DEPTH,          /* A float. */
    VX_OUTPUT_HITS            /* The depth, then layer, face and instance as integers. */
} vx_output;

typedef struct {
    vx_view view; /* For `antialias` times the width and height. */
    int width, height, antialias;
    int mode; /* Layers whose transfer function has an isovalue come first, and are drawn as surfaces. */
    vx_output output;
    vx_canvas canvas;
    bool outline;      /* Of labels in a slice. */
    double opacity;    /* At which a depth is taken. */
    double floor;      /* A sum takes lower values as this; in the data's units, or -INFINITY. */
    double gain, bias; /* A projection is of gain * value + bias. */

    /* Hears, on the calling thread, the share that is done. With `previews`, the result so far is in place.
     */
    vx_status (*report)(void *context, double done, vx_error *error);
    void *context;
    bool previews;
} vx_frame;

size_t vx_pixel_bytes(vx_output output);
/* Checks the sizes, so that the caller can allocate width * height * vx_pixel_bytes() for the result. */
vx_status vx_frame_check(const vx_frame *frame, vx_error *error);
vx_status vx_frame_draw(vx_scene *scene, const vx_frame *frame, void *result, vx_error *error);

#endif
