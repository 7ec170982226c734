/* Adds what one brick of one layer absorbs to the grid that light is swept through. */
#include "volume/scene.h"
#include "volume/slope.h"
#include "volume/light_cells.h"

/* The optical depth of one sample, at most. More would make a cell opaque that a solid barely touches. */
#define DEEPEST_SAMPLE 4.0f

/* How much of a sample, `width` across, the clipping planes keep. */
INLINE vfloat kept_share(const vx_rays *set, vec3 point, float width)
{
    vfloat share = 1.0f;
    for (int i = 0; i < set->clip_count; i++)
        share *= vclamp((ROW_TIMES(set->clip[i], point) + set->clip[i][3]) / width + 0.5f, 0.0f, 1.0f);
    return share;
}

/* Over a length `width` at a point. It is 0 where another brick owns the point. */
INLINE vfloat optical_depth(const vx_layer *layer, const brick *voxels, const transfer *function,
                            bool is_surface, vec3 point, float width)
{
    const vec3 position = TRANSFORM_POINT(layer->to_index, point);
    vmask shown = ALL_LANES;
    FOR_AXES (i)
        shown &= (position.v[i] >= fmax(layer->region_low[i], -0.5f)) &
                 (position.v[i] < fmin(layer->region_high[i], layer->size[i] - 0.5f));
    if (!vany(shown))
        return 0.0f;
    vfloat value = sample_value(voxels, layer->interpolation, position);
    shown &= value >= function->shape.shown_low;
    if (is_surface)
        return shown ? (vfloat)DEEPEST_SAMPLE : (vfloat)0.0f;
    shown &= value <= function->shape.shown_high;
    if (!vany(shown))
        return 0.0f;

    value = shown ? value : (vfloat)0.0f;
    const material matter =
        IS_LABELS(layer) ? classify_label(function, value) : classify_exactly(function, false, value);
    vfloat depth = matter.extinction * (width * layer->voxels_per_unit);
    if (VX_GRADIENT_OPACITY && layer->gradient_points > 0) {
        vfloat magnitude;
        normal_at(layer, voxels, position, value, &magnitude);
        depth = weaken(depth, gradient_gain(layer, magnitude), width * layer->slabs_per_unit);
    }
    return shown ? vmin(depth, DEEPEST_SAMPLE) : (vfloat)0.0f;
}

/* A cell is the mean of `samples` cubed points. */
__kernel void add_extinction(vx_light_cells cells, vx_rays set, vx_layer layer, int samples, int is_surface,
                             __global const uchar *restrict bytes, __global const float *restrict data,
                             __global float *restrict extinction)
{
    const brick voxels = {bytes, layer.brick};
    const transfer function = {data, layer.transfer};
    const float spacing = 1.0f / samples, first = 0.5f * spacing - 0.5f, width = cells.cell_size * spacing;
    FOR_CELLS (cells, VX_LANES, x, y, z) {
        vfloat sum = 0.0f;
        for (int row = 0; row < samples * samples; row++) {
            vec3 place = {{0.0f, y + first + row % samples * spacing, z + first + row / samples * spacing}};
            for (int i = 0; i < samples; i++) {
                place.v[0] = to_vfloat(x + LANE_INDEX) + (first + i * spacing);
                const vec3 point = TRANSFORM_POINT(cells.to_scene, place);
                sum += optical_depth(&layer, &voxels, &function, is_surface, point, width) *
                       kept_share(&set, point, width);
            }
        }
        if (vany(sum > 0.0f))
            for (int lane = 0; lane < min(VX_LANES, cells.high[0] - x); lane++)
                extinction[CELL_INDEX(cells, x + lane, y, z)] += LANE(sum, lane) * (spacing * spacing);
    }
}
