/* Builds a brick's step map for one transfer function: how each cell is sampled, or how far empty space goes.
 *
 * Rates come from an estimate of a step's error. The transfer function's running totals say how much opacity
 * and colour vary and bend over a cell's values, and the cell's roughness says how far the field is from
 * linear. */
#include "volume/transfer.h"
#include "volume/voxels.h"

/* A step of one voxel errs by the sum of these weights times their measures, in units of what is allowed.
 * They were fitted on two dozen scans, phantoms and transfer functions, to stay above 40 dB unlit and
 * 35 dB lit. */
#define CURVATURE_WEIGHT 0.5f
#define DENSITY_WEIGHT 3.6f
#define BEND_WEIGHT 0.04f
#define SHADING_WEIGHT 0.45f
#define LIT_LENIENCE 0.62f /* The lit bar is lower. */
#define NEARNESS_WEIGHT 3.0f
#define SHELL_WEIGHT 2.0f
#define CROSSING_WEIGHT 60.0f
/* The ends of a step miss more of a curve than its middle does. */
#define TWO_ENDS_PENALTY 4.0f
/* Above these rates, the next kind of cell is as good with fewer steps. */
#define FASTEST_GENTLE_RATE 2.5f
#define FASTEST_EXACT_RATE 0.8f
#define FASTEST_ROUGH_RATE 1.5f
#define TABLE_ERROR 0.2f     /* How far the function may bend within one bin. */
#define FAINTEST_EDGE 0.004f /* In extinction for each voxel. */
/* Features under this share of a cell's range are too narrow for midpoints. */
#define NARROWEST_FEATURE (1.0f / 32)

typedef struct {
    vfloat variation, bend, hue, swing, extinction, shown_before, shown_through;
} totals;

OUTLINE totals totals_at(const transfer *function, bool few, vfloat value)
{
    place at;
    find_place(function, few, value, &at);
    load_fields(function, few, at.piece, VX_VARIATION, VX_FIELDS, at.fields);
#define RUNNING(field) (at.fields[field] + at.f * at.fields[field + 1])
    const vfloat before = at.fields[VX_SHOWN_BEFORE], extinction = extinction_at(&at);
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

/* The inverse of VX_RATE_OF, and the range that it covers. */
#define CODE_OF_RATE(rate, as_int) ((as_int(rate) + (1 << 20) - (123 << 23)) >> 21)
#define SLOWEST_RATE 0.0625f
#define FASTEST_RATE 14.0f

INLINE vint encode(vint kind, vfloat rate)
{
    return kind | CODE_OF_RATE(vclamp(rate, SLOWEST_RATE, FASTEST_RATE), as_vint);
}

INLINE vint choose_sampling(const transfer *function, bool few, vx_map_options options, vfloat lowest,
                            vfloat highest, vfloat roughness, vmask is_terraced)
{
    const totals low = totals_at(function, few, lowest), high = totals_at(function, few, highest);
    const vmask active = (high.shown_through > low.shown_before) & (lowest <= highest);
    const vfloat range = highest - lowest, variation = high.variation - low.variation;
    const vfloat peak = 0.5f * (low.extinction + high.extinction + high.swing - low.swing);
    const vfloat rough = vmin(vdivide(roughness, vmax(range, 1e-35f)), 1.0f);

    const vfloat whole_swing = high.swing - low.swing, swing = vmin(whole_swing, 2.5f),
                 hue = high.hue - low.hue;
    /* A ridge one voxel thick has a roughness of its whole height, noise has 0.7 of its range, and an edge
     * half. */
    const vmask ridge = (rough > 0.85f) & (whole_swing > 0.5f * peak);
    /* As `visibility` in pieces.c, but by the densest part of the cell, which hides the rest. */
    const vfloat visibility = vrsqrt(0.5f * peak + function->shape.least_extinction);
    const vfloat bend_per_value = (high.bend - low.bend) * visibility, bend = bend_per_value * range;
    /* Opacity or colour that goes and comes back within the cell's values is a shell thinner than the cell.
     */
    const vfloat shells =
        (whole_swing - vabs(high.extinction - low.extinction) + 0.3f * vmax(hue - peak, 0.0f)) * visibility;
    const vfloat curved = rough * (CURVATURE_WEIGHT * variation * (rough + 0.15f) +
                                   DENSITY_WEIGHT * swing * swing * vmin(1.4f * swing, 1.0f));
    /* Where the field is rough its normal turns within a step, and the shading with it. On a ridge it flips.
     */
    vfloat shading = SHADING_WEIGHT * vsqrt(vmin(peak, 0.3f)) * vmin(2.6f * rough, 1.7f);
    shading = options.lit ? (ridge ? 10.0f * shading : shading) : (vfloat)0.0f;

    /* A step absorbs nearer than its middle, by its optical depth over 12, and the colour differs there. In a
     * smooth field all steps err the same way. */
    const vfloat nearness_rate = vsqrt(NEARNESS_WEIGHT * vmax(hue, 0.0f)) * (1.0f - rough);
    const vfloat midpoint_rate =
        vmax(nearness_rate,
             rate_for((curved + BEND_WEIGHT * bend * (1.0f + swing * swing) + SHELL_WEIGHT * shells) *
                          (options.lit ? LIT_LENIENCE : 1.0f) +
                      shading));
    const vfloat exact_rate = rate_for(TWO_ENDS_PENALTY * curved + CROSSING_WEIGHT * swing * rough + shading);
    /* One colour is taken for each step, so it must not pass many. */
    const vfloat hue_rate = 0.7f * hue * (0.25f + rough);

    /* Between voxel-centre planes the field is nearly linear, however steep the transfer function is. */
    const vint rough_code =
        encode(VX_CELL_ROUGH, vmax(vmin(0.45f * exact_rate, FASTEST_ROUGH_RATE), hue_rate));
    vint code = (exact_rate <= FASTEST_EXACT_RATE) & !ridge
                    ? encode(VX_CELL_EXACT, vmax(exact_rate, hue_rate))
                    : rough_code;
    /* A cell within one bin of the table would keep that bin's rounding all along a ray. */
    const vmask table_serves = (range * function->shape.table_scale >= 1.0f) &
                               (bend_per_value < TABLE_ERROR * function->shape.table_scale) &
                               (midpoint_rate <= FASTEST_GENTLE_RATE) &
                               (NARROWEST_FEATURE * bend < variation + 1e-3f);
    code = table_serves ? encode(VX_CELL_GENTLE, vmax(midpoint_rate, ridge ? (vfloat)1.0f : (vfloat)0.0f))
                        : code;
    /* Across a flat face all rays err alike, in bands that the eye picks out. Ending steps at the kinks is
     * exact. */
    const vmask shows_bands = is_terraced & (rough > 0.3f) & (swing > FAINTEST_EDGE);
    code = shows_bands ? rough_code : code;
    if (options.interpolation == VX_CUBIC)
        code = encode(code & VX_CELL_KIND,
                      VX_RATE_OF(code, as_vfloat) * (code >= VX_CELL_EXACT ? (vfloat)4.0f : (vfloat)1.5f));
    if (options.interpolation == VX_NEAREST)
        code = encode(VX_CELL_CUBES, options.lit ? vmax(rate_for(shading), 1.0f) : (vfloat)0.0f);
    else
        code = roughness == INFINITY ? encode(VX_CELL_CUBES, vmax(midpoint_rate, 2.0f)) : code;
    if (function->shape.label_count > 0 && options.interpolation != VX_NEAREST)
        code = encode(VX_CELL_GENTLE, range > 0.0f ? vclamp(4.0f * vsqrt(peak), 1.0f, 4.0f) : (vfloat)0.0f);
    return active ? code : (vint)VX_MAX_DISTANCE;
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
        const vmask is_terraced =
            ((MAY_HAVE_HOLES(shape.type) ? as_vint(roughness) : to_vint(roughness)) & 1) != 0;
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
            code = shown ? (vint)VX_CELL_ROUGH : code;
        else if (vany(real & shown))
            code = HAS_FEW_PIECES(&function)
                       ? choose_sampling(&function, true, options, lowest, highest, roughness, is_terraced)
                       : choose_sampling(&function, false, options, lowest, highest, roughness, is_terraced);
        store_lanes(WIDE(convert_uchar)(real ? code : (vint)VX_MAX_DISTANCE), map + index);
    }
}

#define BLOCK (1 << VX_BLOCK_SHIFT)
/* A ray's chord through a cube is 2/3 of its side on average, and the last step of a chord is half wasted. */
#define STEPS_PER_VOXEL(rate, side) ((rate) + 0.75f / (side))

/* Lets steps run through each block whose cells are gentle or empty, where that takes fewer of them. */
__kernel void join_calm_cells(vx_brick_shape shape, __global uchar *map)
{
    int first[3], count[3];
    FOR_AXES (i) {
        first[i] = get_global_id(i) * BLOCK;
        count[i] = min(shape.cell_count[i] - first[i], BLOCK);
    }
    if (count[0] <= 0 || count[1] <= 0)
        return;
    map += VX_MAX_DISTANCE + first[0] + first[1] * shape.cell_row_stride + first[2] * shape.cell_slice_stride;
    int busiest = 0;
    float steps = 0.0f, error = 0.0f;
    for (int z = 0; z < count[2]; z++) {
        for (int y = 0; y < count[1]; y++) {
            for (int x = 0; x < count[0]; x++) {
                const int code = map[x + y * shape.cell_row_stride + z * shape.cell_slice_stride];
                if (code >= VX_CELL_EXACT)
                    return;
                busiest = max(code, busiest);
                const float rate = code < VX_CELL_ACTIVE ? 0.0f : VX_RATE_OF(code, as_float);
                steps += code < VX_CELL_ACTIVE ? 0.1f : fmax(STEPS_PER_VOXEL(rate, VX_CELL), 1.5f / VX_CELL);
                error += rate * rate * rate * rate * rate;
            }
        }
    }
    /* One rate for all gives the same squared error, unless a cell asks for every voxel: it may hold a ridge.
     */
    const int cells = count[0] * count[1] * count[2];
    const int level = VX_RATE_OF(busiest, as_float) < 1.0f
                          ? CODE_OF_RATE(fmax(native_powr(error / cells, 0.2f), SLOWEST_RATE), as_int)
                          : busiest & VX_CELL_RATE;
    if (busiest < VX_CELL_ACTIVE ||
        STEPS_PER_VOXEL(VX_RATE_OF(level, as_float), VX_CELL * BLOCK) * cells > steps)
        return;
    for (int z = 0; z < count[2]; z++)
        for (int y = 0; y < count[1]; y++)
            for (int x = 0; x < count[0]; x++)
                map[x + y * shape.cell_row_stride + z * shape.cell_slice_stride] = VX_CELL_CALM | level;
}

INLINE uchar16 distances(uchar16 codes)
{
    return codes >= (uchar16)VX_CELL_ACTIVE ? (uchar16)0 : codes;
}

/* One axis of the Chebyshev distance transform, for sixteen cells at a time. Along x it reads into
 * neighbouring rows and the margins, which can only make a distance shorter. */
__kernel void spread_distances(__global const uchar *restrict from, vx_brick_shape shape, int axis,
                               int skip_empty, __global uchar *restrict to)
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
        vstore16(own >= (uchar16)VX_CELL_ACTIVE ? own
                 : skip_empty                   ? nearest
                                                : (uchar16)VX_CELL_EXACT,
                 0, to + index);
    }
}
