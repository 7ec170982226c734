/* Builds a brick's step map for one transfer function: how each cell is sampled, or how far empty space goes.
 *
 * Rates come from an estimate of a step's error. The transfer function's running totals say how much opacity
 * and colour vary and bend over a cell's values, and the cell's roughness says how far the field is from
 * linear. */
#include "volume/transfer.h"
#include "volume/voxels.h"

/* Fitted so that real scans stay a few dB above 40 dB unlit, and 35 dB lit, from the converged integral. */
#ifndef MIDPOINT_ERROR
#define MIDPOINT_ERROR 12.0f
#endif
#ifndef BEND_ERROR
#define BEND_ERROR 3.0f
#endif
#ifndef SHADING_ERROR
#define SHADING_ERROR 4.0f
#endif
#ifndef EXACT_ERROR
#define EXACT_ERROR 4.0f
#endif
#ifndef FASTEST_GENTLE_RATE
#define FASTEST_GENTLE_RATE 1.3f
#endif
#ifndef FASTEST_EXACT_RATE
#define FASTEST_EXACT_RATE 1.0f
#endif
#ifndef ROUGH_SCALE
#define ROUGH_SCALE 0.6f
#endif

typedef struct {
    vfloat variation, bend, hue, swing, extinction, shown_before, shown_through;
} totals;

INLINE totals totals_at(const transfer *function, bool few, vfloat value)
{
    const place at = find_place(function, few, value);
#define RUNNING(column)                                                                                      \
    (look_up(function, few, column, at.piece) + at.f * look_up(function, few, column + 1, at.piece))
    const vfloat before = look_up(function, few, VX_SHOWN_BEFORE, at.piece), extinction = extinction_at(&at);
    const vmask shown = (extinction > 0.0f) | ((at.f > 0.0f) & (mean_extinction(&at, 0.0f, 1.0f) > 0.0f));
    return (totals){RUNNING(VX_VARIATION),
                    RUNNING(VX_BEND),
                    RUNNING(VX_HUE),
                    RUNNING(VX_SWING),
                    extinction,
                    before,
                    shown ? before + 1.0f : before};
}

/* Errors shrink as the step to the power 2.5: the second order, and averaging along the ray. */
INLINE vfloat rate_for(vfloat error)
{
    return as_vfloat(to_vint(to_vfloat(as_vint(vmax(error, 1e-6f)) - (127 << 23)) * 0.4f) + (127 << 23));
}

INLINE vint encode(vint kind, vfloat rate)
{
    const vint rounded = (as_vint(vclamp(rate, 0.125f, 16.0f)) + (1 << 20) - (124 << 23)) >> 21;
    return VX_CELL_ACTIVE | kind | rounded;
}

INLINE vint choose_sampling(const transfer *function, bool few, vx_map_options options, vfloat lowest,
                            vfloat highest, vfloat roughness)
{
    const totals low = totals_at(function, few, lowest), high = totals_at(function, few, highest);
    const vmask active = (high.shown_through > low.shown_before) & (lowest <= highest);
    const vfloat range = highest - lowest, variation = high.variation - low.variation;
    const vfloat peak = 0.5f * (low.extinction + high.extinction + high.swing - low.swing);
    const vfloat rough = vmin(vdivide(roughness, vmax(range, 1e-35f)), 1.0f);

    /* Where the field is rough its normal turns within a step, and the shading with it. */
    const vfloat shading =
        options.lit ? SHADING_ERROR * vsqrt(vmin(peak, 0.5f)) * vmin(4.0f * rough, 1.0f) : (vfloat)0.0f;
    const vfloat bend = vmin((high.bend - low.bend) * range, variation);
    const vfloat midpoint_rate = rate_for(MIDPOINT_ERROR * variation * rough + BEND_ERROR * bend + shading);
    const vfloat exact_rate = rate_for(EXACT_ERROR * variation * rough + shading);
    /* One colour is taken for each step, so it must not pass many. */
    const vfloat hue_rate = (high.hue - low.hue) * (0.25f + rough);
    /* A ridge one voxel thick has a roughness of its whole height; an edge has half. */
    const vmask ridge = (rough > 0.6f) & (high.swing - low.swing > 0.5f * peak);

    vint code = encode(VX_CELL_ROUGH, vmax(ROUGH_SCALE * exact_rate, hue_rate));
    code = (exact_rate <= FASTEST_EXACT_RATE) & !ridge ? encode(VX_CELL_EXACT, vmax(exact_rate, hue_rate))
                                                       : code;
    const vmask table_serves = range * function->shape.table_scale >= 1.0f;
    code = (midpoint_rate <= FASTEST_GENTLE_RATE) & table_serves
               ? encode(VX_CELL_GENTLE, vmax(midpoint_rate, ridge ? (vfloat)1.0f : (vfloat)0.0f))
               : code;
    if (options.interpolation == VX_CUBIC)
        code = (code & VX_CELL_RATE) < 24 ? code + 4 : code;
    if (options.interpolation == VX_NEAREST)
        code = encode(VX_CELL_CUBES, options.lit ? vmax(rate_for(shading), 1.0f) : (vfloat)0.0f);
    else
        code = roughness == INFINITY ? encode(VX_CELL_CUBES, vmax(midpoint_rate, 2.0f)) : code;
    if (function->shape.label_count > 0 && options.interpolation != VX_NEAREST)
        code = encode(VX_CELL_GENTLE, range > 0.0f ? vclamp(4.0f * vsqrt(peak), 1.0f, 4.0f) : (vfloat)0.0f);
    return active ? code : (vint)(options.skip_empty ? VX_MAX_DISTANCE : VX_CELL_ACTIVE | VX_CELL_EXACT);
}

/* Classifies cells in memory order, padding included, and leaves an empty margin on each side of them. */
__kernel void classify_cells(__global const uchar *restrict statistics, vx_brick_shape shape,
                             __global const float *restrict data, vx_transfer_shape function_shape,
                             vx_map_options options, __global uchar *restrict map)
{
    const transfer function = {data, function_shape};
    if (get_global_id(0) == 0) {
        vstore16((uchar16)VX_MAX_DISTANCE, 0, map);
        vstore16((uchar16)VX_MAX_DISTANCE, 1, map + shape.cell_plane);
    }
    map += VX_MAX_DISTANCE;
    const int runs = VX_LANES == 1 ? 1 : VX_RUNS_PER_ITEM;
    for (int run = 0; run < runs; run++) {
        const uint index = (get_global_id(0) * runs + run) * VX_LANES;
        if (index >= shape.cell_plane)
            return;
        vfloat lowest = load_statistics(statistics, shape.type, index + LOWEST * shape.cell_plane);
        vfloat highest = load_statistics(statistics, shape.type, index + HIGHEST * shape.cell_plane);
        vfloat roughness = load_statistics(statistics, shape.type, index + ROUGHNESS * shape.cell_plane);
        if (options.interpolation == VX_CUBIC) {
            const vfloat overshoot =
                lowest <= highest ? VX_CUBIC_OVERSHOOT * (highest - lowest) : (vfloat)0.0f;
            lowest -= overshoot, highest += overshoot, roughness *= 2.0f;
        }
        vint code = VX_MAX_DISTANCE;
        const vmask real = (int)(index % shape.cell_row_stride) + LANE_INDEX < shape.cell_count[0];
        if (options.surface) /* A solid also ends at a hole. */
            lowest = roughness == INFINITY ? (vfloat)-INFINITY : lowest;
        const vmask shown = (highest >= function_shape.shown_low) & (lowest <= function_shape.shown_high);
        if (options.surface)
            code = shown | (options.skip_empty ? NO_LANES : ALL_LANES) ? (vint)VX_CELL_ACTIVE : code;
        else if (vany(real & shown) || !options.skip_empty)
            code = HAS_FEW_PIECES(&function)
                       ? choose_sampling(&function, true, options, lowest, highest, roughness)
                       : choose_sampling(&function, false, options, lowest, highest, roughness);
        store_lanes(WIDE(convert_uchar)(real ? code : (vint)VX_MAX_DISTANCE), map + index);
    }
}

INLINE uchar16 distances(uchar16 codes)
{
    return codes >= (uchar16)VX_CELL_ACTIVE ? (uchar16)0 : codes;
}

/* One axis of the Chebyshev distance transform, for sixteen cells at a time. Along x it reads into
 * neighbouring rows and the margins, which can only make a distance shorter. */
__kernel void spread_distances(__global const uchar *restrict from, vx_brick_shape shape, int axis,
                               __global uchar *restrict to)
{
    from += axis == 0 ? VX_MAX_DISTANCE : 0;
    const int runs = VX_LANES == 1 ? 1 : VX_RUNS_PER_ITEM;
    for (int run = 0; run < runs; run++) {
        const int index = (get_global_id(0) * runs + run) * 16;
        if (index >= shape.cell_plane)
            return;
        const int stride = axis == 0 ? 1 : axis == 1 ? shape.cell_row_stride : shape.cell_slice_stride;
        const int place = (axis == 1 ? index % shape.cell_slice_stride : index) / stride;
        const int last = (axis == 1 ? shape.cell_count[1] : shape.cell_count[2]) - 1;
        const uchar16 own = vload16(0, from + index);
        uchar16 nearest = distances(own);
        for (int away = 1; away < VX_MAX_DISTANCE; away++) {
            const uchar16 before =
                distances(vload16(0, from + index - (axis == 0 ? away : min(away, place) * stride)));
            const uchar16 after =
                distances(vload16(0, from + index + (axis == 0 ? away : min(away, last - place) * stride)));
            uchar16 other = before < after ? before : after;
            other = other > (uchar16)away ? other : (uchar16)away;
            nearest = other < nearest ? other : nearest;
        }
        vstore16(own >= (uchar16)VX_CELL_ACTIVE ? own : nearest, 0, to + index);
    }
}
