/* What a layer's gradient gives: a normal, and a weaker opacity. */
#include "volume/differences.h"
#include "volume/shade.h"

#define IS_LABELS(layer) (VX_LABELS && (layer)->transfer.label_count > 0)

INLINE vfloat gradient_gain(PASS_SPACE const vx_layer *layer, vfloat magnitude)
{
    vfloat gain = layer->gradient_gain[0];
    for (int i = 1; i < layer->gradient_points; i++) {
        const float width = fmax(layer->gradient_at[i] - layer->gradient_at[i - 1], 1e-30f);
        const vfloat f = vclamp((magnitude - layer->gradient_at[i - 1]) * (1.0f / width), 0.0f, 1.0f);
        gain += f * (layer->gradient_gain[i] - layer->gradient_gain[i - 1]);
    }
    return gain;
}

/* Gradient opacity scales the opacity of a slab one unit thick. */
INLINE vfloat weaken(vfloat depth, vfloat gain, vfloat units)
{
    const vfloat alpha = gain * absorbed(vdivide(depth, vmax(units, 1e-30f)));
    const vfloat extinction =
        alpha < 0.01f ? alpha * (1.0f + 0.5f * alpha) : -vlog(vmax(1.0f - alpha, 1e-7f));
    return gain >= 1.0f ? depth : extinction * units;
}

/* The unit normal at a position in index space, and the gradient's length as vx_layer.gradient_at counts it.
 */
INLINE vec3 normal_at(PASS_SPACE const vx_layer *layer, const brick *voxels, vec3 position, vfloat value,
                      vfloat *magnitude)
{
    const vec3 differences = sample_differences(voxels, position, IS_LABELS(layer), value);
    return to_normal(layer, differences, MAY_HAVE_HOLES(layer->brick.type), magnitude);
}
