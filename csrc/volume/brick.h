/* One brick of a volume on one device: its place, its voxels, and what is derived from them. */
#ifndef VX_VOLUME_BRICK_H
#define VX_VOLUME_BRICK_H

#include "cl/launch.h"
#include "volume/volume.h"

/* The brick that owns a position along an axis; the outer ones own everything beyond them. */
int vx_brick_along(const vx_volume *volume, int axis, double position);
/* Where brick `place` of an axis starts, in index space; a huge number at both ends. */
double vx_brick_border(const vx_volume *volume, int axis, int place);
void vx_brick_place(const vx_volume *volume, size_t index, int place[3]);
vx_brick_shape vx_brick_layout(const vx_volume *volume, size_t index);

/* Drops a streamed volume's bricks until `needed` more bytes fit its budget. */
void vx_bricks_make_room(const vx_volume *volume, vx_store *store, uint64_t needed);
/* Makes an empty buffer for its voxels. A streamed volume drops other bricks to keep to its budget. */
vx_status vx_brick_allocate(vx_volume *volume, vx_store *store, size_t index, vx_error *error);
/* Loads it unless it is there. A streamed brick's range is known afterwards. */
vx_status vx_brick_load(vx_volume *volume, vx_store *store, size_t index, const vx_source *source,
                        vx_error *error);
void vx_brick_drop(vx_store *store, size_t index);

/* For a loaded brick; each is built on first use. */
vx_status vx_brick_find_range(const vx_volume *volume, vx_store *store, size_t index, vx_error *error);
vx_status vx_brick_statistics(const vx_volume *volume, vx_store *store, size_t index, int interpolation,
                              bool with_blocks, const vx_buffer **statistics, vx_error *error);
vx_status vx_brick_map(const vx_volume *volume, vx_store *store, size_t index, vx_transfer *transfer,
                       vx_map_options options, const vx_buffer **map, vx_error *error);

/* A kernel of statistics.cl. */
vx_status vx_statistics_kernel(vx_device *device, int type, bool cubic, const char *name,
                               const vx_kernel **kernel, vx_error *error);
/* A launch over `items` in one dimension, in the group size that suits the device. */
vx_range vx_linear_range(const vx_kernel *kernel, size_t items);

#endif
