/* One layer, as the stages of a step take it. */
#include "volume/scene.h"
#include "volume/slope.h"

typedef struct {
    PASS_SPACE const vx_pass *pass;
    PASS_SPACE const vx_layer *layer;
    int index, interpolation;
    bool is_labels;
    brick voxels;
    transfer function;
} medium;

/* VX_TRAITS, unless it is 0, has a byte for each slot, which spares a GPU the tests of what a layer holds. */
#define TRAIT(index, shift, own) (VX_TRAITS ? (int)((uint)VX_TRAITS >> (8 * (index) + (shift)) & 3) : (own))

INLINE medium medium_of(PASS_SPACE const scene *world, const layer_buffers *buffers, int index)
{
    PASS_SPACE const vx_layer *layer = &world->layers[index];
    medium matter = {&world->pass,
                     layer,
                     index,
                     TRAIT(index, VX_TRAIT_INTERPOLATION, layer->interpolation),
                     TRAIT(index, VX_TRAIT_LABELS, IS_LABELS(layer)),
                     {buffers[index].voxels, layer->brick},
                     {buffers[index].transfer, layer->transfer}};
    matter.voxels.shape.type = TRAIT(index, VX_TRAIT_TYPE, layer->brick.type);
    return matter;
}

#define SLOT(matter) (VX_SLOTS == 1 ? 0 : (matter)->index)
