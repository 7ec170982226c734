/* What one layer absorbs and emits along one step. */
#include "volume/shade.h"
#include "volume/stepping.h"

#define IS_LABELS(layer) (VX_LABELS && (layer)->transfer.label_count > 0)

typedef struct {
    vfloat depth; /* Optical. */
    vec3 color;
    vfloat place; /* Where along the step, from 0 to 1, the light is absorbed on average. */
} deposit;

/* Of a step's optical depth, the share in front of the mean absorption: about 1/d - 1/(e^d - 1). */
INLINE vfloat absorption_share(vfloat depth, vfloat depth_left)
{
    if (VX_DEPTH)
        return vmin(vdivide(depth_left, vmax(depth, 1e-30f)), 1.0f);
    return vdivide(6.0f + depth, 12.0f + depth * (4.0f + depth));
}

INLINE void deposit_exactly(const transfer *function, bool few, vmask wanted, vfloat front, vfloat back,
                            vfloat length, vfloat depth_left, deposit *result)
{
    const segment step = integrate_segment(function, few, front, back);
    const vfloat depth = step.extinction * length, share = absorption_share(depth, depth_left);
    const vmask rises = back >= front;
    vfloat rise;
    const vec3 color = color_in_segment(function, few, &step, rises ? share : 1.0f - share, &rise);
    result->depth = wanted ? depth : result->depth;
    result->color = choose3(wanted, color, result->color);
    result->place = wanted ? (rises ? rise : 1.0f - rise) : result->place;
}

/* `front` is the value at t where the cell has two ends; `value` is at the far end there, else in the middle.
 */
INLINE deposit classify_step(PASS_SPACE const vx_layer *layer, __global const float *data, demand cell,
                             vfloat front, vfloat value, vfloat step, vfloat depth_left)
{
    const transfer function = {data, layer->transfer};
    const vfloat length = step * layer->voxels_per_unit;
    deposit result = {0.0f, {{0.0f, 0.0f, 0.0f}}, 0.5f};
    front = HAS_TWO_ENDS(cell) ? front : value;
    const vmask shown = cell.active & (step > 0.0f) & (vmax(front, value) >= function.shape.shown_low) &
                        (vmin(front, value) <= function.shape.shown_high);
    const vmask by_table = IS_LABELS(layer) ? shown : shown & USES_TABLE(cell);
    if (vany(by_table)) {
        const material matter =
            IS_LABELS(layer) ? classify_label(&function, value) : classify_by_table(&function, value);
        result.depth = by_table ? matter.extinction * length : (vfloat)0.0f;
        result.color = matter.color;
        if (VX_DEPTH || VX_SHADOWS || IS_LABELS(layer))
            result.place = absorption_share(result.depth, depth_left);
    }
    const vmask exactly = shown & !by_table;
    if (vany(exactly)) {
        if (HAS_FEW_PIECES(&function))
            deposit_exactly(&function, true, exactly, front, value, length, depth_left, &result);
        else
            deposit_exactly(&function, false, exactly, front, value, length, depth_left, &result);
    }
    return result;
}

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
