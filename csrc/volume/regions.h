/* Cuts space into regions in each of which every layer has one brick, and orders them along rays. */
#ifndef VX_VOLUME_REGIONS_H
#define VX_VOLUME_REGIONS_H

#include "volume/scene.h"

typedef struct {
    vx_box box;  /* Around the region, in the first layer's index space. */
    int rank;    /* A ray meets regions in rising rank, and at most one of each. */
    size_t list; /* Where its bricks, one for each layer, start in vx_regions.bricks. */
} vx_region;

typedef struct {
    vx_region *items;
    uint32_t *bricks;
    size_t count, capacity;
    const vx_scene_layer *layers;
    unsigned layer_count;
} vx_regions;

vx_status vx_regions_find(const vx_scene_layer *layers, unsigned layer_count, vx_regions *regions,
                          vx_error *error);
void vx_regions_free(vx_regions *regions);

/* Front to back for every ray of a view. */
void vx_regions_sort_for_view(vx_regions *regions, const vx_view *view);
/* Front to back for rays that fall along the axes whose bit is set, and climb along the others. */
void vx_regions_sort_for_octant(vx_regions *regions, int octant);

/* Whether the region may hold any of this layer's voxels. */
bool vx_region_touches(const vx_regions *regions, const vx_region *region, unsigned layer);

#endif
