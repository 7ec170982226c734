#include "volume/regions.h"

#include "base/memory.h"
#include "volume/brick.h"

#include <stdlib.h>
#include <string.h>

/* In voxels. Regions that only touch are kept, since a ray may run in the shared face. */
static const double TOUCH = 1e-3;
enum { MAX_REGIONS = 1 << 21 };

static vx_box brick_box(const vx_volume *volume, const int place[3])
{
    vx_box box;
    for (int i = 0; i < 3; i++) {
        box.low[i] = vx_brick_border(volume, i, place[i]);
        box.high[i] = vx_brick_border(volume, i, place[i] + 1);
    }
    return box;
}

static vx_box move_box(const vx_volume *from, const vx_volume *to, vx_box box)
{
    if (from == to)
        return box;
    double map[3][4];
    vx_compose(to->to_index, from->spec.to_world, map);
    return vx_box_transform(map, box);
}

static vx_status add_region(vx_regions *regions, vx_box box, const uint32_t *bricks, vx_error *error)
{
    if (regions->count == regions->capacity) {
        if (regions->capacity >= MAX_REGIONS)
            return VX_FAIL(error, VX_ERROR_MEMORY,
                           "the scene's bricks overlap in more than %d ways; give its volumes more memory",
                           MAX_REGIONS);
        const size_t capacity = VX_MAX(2 * regions->capacity, 16);
        vx_region *items = realloc(regions->items, capacity * sizeof *items);
        regions->items = items ? items : regions->items;
        uint32_t *lists =
            realloc(regions->bricks, capacity * VX_MAX(regions->layer_count, 1) * sizeof *lists);
        regions->bricks = lists ? lists : regions->bricks;
        if (!items || !lists)
            return VX_FAIL(error, VX_ERROR_MEMORY, "the system refused memory for %zu regions", capacity);
        regions->capacity = capacity;
    }
    const size_t list = regions->count * regions->layer_count;
    memcpy(regions->bricks + list, bricks, regions->layer_count * sizeof *bricks);
    regions->items[regions->count++] = (vx_region){box, 0, list};
    return VX_OK;
}

/* Bricks on one grid have exactly the same borders, so those that only touch share no ray. */
static bool fits_earlier_bricks(const vx_regions *regions, unsigned layer, const uint32_t *bricks, vx_box box)
{
    for (unsigned i = 0; i < layer; i++) {
        const vx_volume *earlier = regions->layers[i].volume;
        int place[3];
        vx_brick_place(earlier, bricks[i], place);
        if (vx_share_a_grid(earlier, regions->layers[layer].volume) &&
            vx_box_is_thin(vx_box_intersection(brick_box(earlier, place), box), 1))
            return false;
    }
    return true;
}

/* Splits `box`, where the layers before this one have `bricks`, by this layer's bricks and all later ones. */
static vx_status split(vx_regions *regions, unsigned layer, uint32_t *bricks, vx_box box, vx_error *error)
{
    if (layer == regions->layer_count)
        return add_region(regions, box, bricks, error);
    const vx_volume *first = regions->layers[0].volume, *volume = regions->layers[layer].volume;
    bricks[layer] = 0;
    if (volume->brick_count == 1)
        return split(regions, layer + 1, bricks, box, error);

    vx_box own = move_box(first, volume, box);
    int low[3], high[3], place[3];
    for (int i = 0; i < 3; i++) {
        own.low[i] -= TOUCH, own.high[i] += TOUCH;
        low[i] = vx_brick_along(volume, i, own.low[i]);
        high[i] = vx_brick_along(volume, i, own.high[i]);
        if (vx_has_window(volume))
            low[i] = high[i] = volume->spec.window[0][i] > 0;
    }
    for (place[2] = low[2]; place[2] <= high[2]; place[2]++) {
        for (place[1] = low[1]; place[1] <= high[1]; place[1]++) {
            for (place[0] = low[0]; place[0] <= high[0]; place[0]++) {
                const vx_box whole = brick_box(volume, place);
                const vx_box part =
                    vx_box_intersection(box, move_box(volume, first, vx_box_intersection(whole, own)));
                bricks[layer] =
                    (uint32_t)(place[0] + volume->bricks[0] * (place[1] + volume->bricks[1] * place[2]));
                if (!vx_box_is_thin(part, -TOUCH) && fits_earlier_bricks(regions, layer, bricks, whole))
                    VX_CHECK(split(regions, layer + 1, bricks, part, error));
            }
        }
    }
    return VX_OK;
}

vx_status vx_regions_find(const vx_scene_layer *layers, unsigned layer_count, vx_regions *regions,
                          vx_error *error)
{
    *regions = (vx_regions){.layers = layers, .layer_count = layer_count};
    vx_box everything = VX_EMPTY_BOX;
    for (unsigned i = 0; i < layer_count; i++)
        everything = vx_box_union(
            everything, move_box(layers[i].volume, layers[0].volume, vx_index_box(layers[i].volume)));
    uint32_t bricks[VX_MAX_LAYERS];
    return split(regions, 0, bricks, everything, error);
}

void vx_regions_free(vx_regions *regions)
{
    free(regions->items);
    free(regions->bricks);
    *regions = (vx_regions){0};
}

bool vx_region_touches(const vx_regions *regions, const vx_region *region, unsigned layer)
{
    const vx_volume *volume = regions->layers[layer].volume;
    const vx_box own = move_box(regions->layers[0].volume, volume, region->box);
    return !vx_box_is_thin(vx_box_intersection(own, vx_index_box(volume)), -TOUCH);
}

static int compare_regions(const void *left, const void *right)
{
    const vx_region *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->list > b->list) - (a->list < b->list);
}

/* Along any ray from an eye, each layer's distance in bricks from the eye's own only grows. So does their
 * sum. */
static void sort_from(vx_regions *regions, const double eyes[VX_MAX_LAYERS][3])
{
    for (size_t k = 0; k < regions->count; k++) {
        vx_region *region = &regions->items[k];
        region->rank = 0;
        for (unsigned layer = 0; layer < regions->layer_count; layer++) {
            const vx_volume *volume = regions->layers[layer].volume;
            int place[3];
            vx_brick_place(volume, regions->bricks[region->list + layer], place);
            for (int i = 0; i < 3; i++)
                region->rank += abs(place[i] - vx_brick_along(volume, i, eyes[layer][i]));
        }
    }
    if (regions->count > 1)
        qsort(regions->items, regions->count, sizeof *regions->items, compare_regions);
}

void vx_regions_sort_for_view(vx_regions *regions, const vx_view *view)
{
    const bool perspective = vx_dot(view->origin[1], view->origin[1]) == 0;
    double eyes[VX_MAX_LAYERS][3];
    for (unsigned layer = 0; layer < regions->layer_count; layer++) {
        const vx_volume *volume = regions->layers[layer].volume;
        vx_transform(volume->to_index, view->origin[0], eyes[layer]);
        for (int i = 0; i < 3 && !perspective; i++)
            eyes[layer][i] = vx_dot(volume->to_index[i], view->direction[0]) < 0 ? INFINITY : -INFINITY;
    }
    sort_from(regions, eyes);
}

void vx_regions_sort_for_octant(vx_regions *regions, int octant)
{
    double eyes[VX_MAX_LAYERS][3];
    for (unsigned layer = 0; layer < regions->layer_count; layer++)
        for (int i = 0; i < 3; i++)
            eyes[layer][i] = octant >> i & 1 ? INFINITY : -INFINITY;
    sort_from(regions, eyes);
}
