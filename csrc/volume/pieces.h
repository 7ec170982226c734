/* A transfer function compiled for one volume's stored values: polynomial pieces and a uniform table. */
#ifndef VX_VOLUME_PIECES_H
#define VX_VOLUME_PIECES_H

#include "cl/transfer.h"
#include "volume/shared.h"

typedef struct {
    double value, alpha, color[3];
} vx_point;

typedef struct {
    const vx_point *points; /* In rising order of value; a repeated value makes a step. */
    size_t point_count;
    bool logarithmic;
    bool flat;   /* For projections and slices: alpha is used as it is, not as the opacity of a slab. */
    double unit; /* The slab's thickness, in world units. */
    const double (*gradient_points)[2]; /* Gradient magnitude, in values for each world unit, and gain. */
    size_t gradient_point_count;
    const float (
        *palette)[4]; /* For labels: red, green, blue and alpha for each. The points then say which show. */
    size_t label_count;
    double isovalue; /* NaN, or the only value that shows. */
} vx_transfer_source;

/* What compiling needs to know of a volume: value = offset + scale * stored, with scale > 0. */
typedef struct {
    int type;
    double offset, scale;
    double voxel_length; /* The cube root of a voxel's volume, in world units. */
    double depth;        /* A typical ray's length, in voxels. */
} vx_value_space;

typedef struct {
    uint64_t serial; /* Never used twice in a process. */
    vx_transfer_shape shape;
    double unit;
    bool is_surface;
    float iso_color[3];
    size_t gradient_point_count;
    double gradient_points[VX_MAX_GRADIENT_POINTS][2];
    float *data;
    size_t bytes;
    vx_mutex lock;
    vx_buffer buffers[VX_MAX_DEVICES]; /* By device index; uploaded on first use. */
} vx_transfer;

vx_status vx_transfer_create(const vx_transfer_source *source, const vx_value_space *space,
                             vx_transfer **transfer, vx_error *error);
void vx_transfer_destroy(vx_transfer *transfer);
/* Whether any stored value from `lowest` to `highest` may be visible. */
bool vx_transfer_shows(const vx_transfer *transfer, float lowest, float highest);
vx_status vx_transfer_buffer(vx_transfer *transfer, vx_device *device, const vx_buffer **buffer,
                             vx_error *error);

#endif
