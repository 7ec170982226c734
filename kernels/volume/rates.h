/* How a cell is sampled, from an estimate of a step's error.
 *
 * The transfer function's running totals say how much opacity and colour vary and bend over a cell's values,
 * and the cell's roughness says how far the field is from linear. */
#include "volume/transfer.h"

/* A step of one voxel errs by the sum of these weights times their measures, in units of what is allowed.
 * They were fitted on two dozen scans and phantoms and 1,400 random scenes, to stay above 40 dB unlit and
 * 35 dB lit. */
#define CURVATURE_WEIGHT 0.5f
#define DENSITY_WEIGHT 3.6f
#define BEND_WEIGHT 0.04f
#define SHADING_WEIGHT 0.45f
#define LIT_LENIENCE 0.62f /* The lit bar is lower. */
#define NEARNESS_WEIGHT 3.0f
#define HUE_WEIGHT 100.0f
#define HUE_BEND_WEIGHT 1.5f
#define DENSE_HUE_WEIGHT 6.0f
#define BIAS_WEIGHT 15.0f
#define SHELL_WEIGHT 2.0f
#define SHARP_BEND_WEIGHT 0.8f
#define SHARP_SHELL_WEIGHT 160.0f
#define CROSSING_WEIGHT 60.0f
/* The ends of a step miss more of a curve than its middle does. */
#define TWO_ENDS_PENALTY 4.0f
/* Above these rates, the next kind of cell is as good with fewer steps. */
#define FASTEST_GENTLE_RATE 4.0f
#define FASTEST_EXACT_RATE 0.8f
#define FASTEST_ROUGH_RATE 1.5f
#define DENSEST_MIDPOINT 2.5f /* Extinction. Past it, a step's colour is far from that of its middle. */
#define TABLE_ERROR 0.2f      /* How far the function may bend within one bin. */
#define FAINTEST_GRAIN 0.012f /* Variation times roughness. */
#define FAINTEST_EDGE 0.004f  /* In extinction for each voxel. */
/* Features under this share of a cell's range are too narrow for midpoints. */
#define NARROWEST_FEATURE (1.0f / 32)

typedef struct {
    vfloat variation, bend, hue, swing, hue_bend, extinction, shown_before, shown_through;
} totals;

OUTLINE totals totals_at(const transfer *function, bool few, vfloat value)
{
    place at;
    find_place(function, few, value, &at);
    load_fields(function, few, at.piece, VX_VARIATION, VX_FIELDS, at.fields);
#define RUNNING(field) (at.fields[field] + at.f * at.fields[field + 1])
    const vfloat before = at.fields[VX_SHOWN_BEFORE], extinction = extinction_at(&at);
    const vmask shown = (extinction > 0.0f) | ((at.f > 0.0f) & (mean_extinction(&at, 0.0f, 1.0f) > 0.0f));
    return (totals){
        RUNNING(VX_VARIATION),  RUNNING(VX_BEND), RUNNING(VX_HUE), RUNNING(VX_SWING),
        at.fields[VX_HUE_BEND], extinction,       before,          shown ? before + 1.0f : before};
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
    const vfloat opaque_shells = (whole_swing - vabs(high.extinction - low.extinction)) * visibility,
                 shells = opaque_shells + 0.3f * vmax(hue - peak, 0.0f) * visibility;
    const vfloat curved = rough * (CURVATURE_WEIGHT * variation * (rough + 0.15f) +
                                   DENSITY_WEIGHT * swing * swing * vmin(1.4f * swing, 1.0f));
    /* Where the field is rough its normal turns within a step, and the shading with it. On a ridge it flips.
     */
    vfloat shading = SHADING_WEIGHT * vsqrt(vmin(peak, 0.3f)) * vmin(2.6f * rough, 1.7f);
    shading = options.lit ? (ridge ? 10.0f * shading : shading) : (vfloat)0.0f;

    /* Where a ray passes many thin, rough cells, a bend's errors add up instead of cancelling. */
    const vfloat bias = BIAS_WEIGHT * vmin(rough * variation, 0.3f) * vmax(1.0f - 4.0f * peak, 0.0f);
    /* One colour is taken for each step. It errs by how much the colour bends, and at most by how much it
     * changes. */
    const vfloat hue_error =
        vmin(HUE_WEIGHT * hue, HUE_BEND_WEIGHT * (high.hue_bend - low.hue_bend) * range) +
        DENSE_HUE_WEIGHT * hue * rough * rough * vmin(peak, 3.0f);
    const vfloat hue_rate = vmax(vsqrt(vmax(hue_error, 0.0f) * (0.5f + rough)), 0.7f * hue * (0.25f + rough));
    /* A step absorbs nearer than its middle, by its optical depth over 12, and the colour differs there. In a
     * smooth field all steps err the same way. */
    const vfloat nearness_rate = vsqrt(NEARNESS_WEIGHT * vmax(hue, 0.0f)) * (1.0f - rough);
    /* At a sharp edge the field runs through its range within a voxel, and squeezes bends and shells. */
    const vfloat squeeze = options.lit ? (vfloat)0.0f : SHARP_BEND_WEIGHT * vmin(bend * rough, 4.0f);
    const vfloat midpoint_error = curved + BEND_WEIGHT * bend * (1.0f + swing * swing + bias + squeeze) +
                                  SHELL_WEIGHT * shells + SHARP_SHELL_WEIGHT * rough * opaque_shells;
    const vfloat midpoint_rate =
        vmax(vmax(nearness_rate, hue_rate),
             rate_for(midpoint_error * (options.lit ? LIT_LENIENCE : 1.0f) + shading));
    const vfloat exact_rate = rate_for(TWO_ENDS_PENALTY * curved + CROSSING_WEIGHT * swing * rough + shading);

    /* Between voxel-centre planes the field is nearly linear, however steep the transfer function is. A shell
     * still shows where it is not. */
    const vfloat fastest_rough = FASTEST_ROUGH_RATE * (1.0f + vmin(SHELL_WEIGHT * shells * rough, 1.0f));
    const vint rough_code = encode(VX_CELL_ROUGH, vmax(vmin(0.6f * exact_rate, fastest_rough), hue_rate));
    vint code = (exact_rate <= FASTEST_EXACT_RATE) & !ridge
                    ? encode(VX_CELL_EXACT, vmax(exact_rate, hue_rate))
                    : rough_code;
    /* A cell within one bin of the table would keep that bin's rounding all along a ray. */
    const vmask table_serves = (range * function->shape.table_scale >= 1.0f) &
                               (bend_per_value < TABLE_ERROR * function->shape.table_scale) &
                               (midpoint_rate <= FASTEST_GENTLE_RATE) &
                               (NARROWEST_FEATURE * bend < variation + 1e-3f) &
                               ((peak < DENSEST_MIDPOINT) | (hue < 0.01f));
    /* One cell cannot tell noise from an edge, so its block decides. Shading already asks for enough. */
    const vmask is_grainy = options.lit ? NO_LANES : (rough > 0.25f) & (variation * rough > FAINTEST_GRAIN);
    code = table_serves ? encode(is_grainy ? (vint)VX_CELL_GRAINY : (vint)VX_CELL_GENTLE,
                                 vmax(midpoint_rate, ridge ? (vfloat)1.0f : (vfloat)0.0f))
                        : code;
    /* Across a flat face all rays err alike, in bands that the eye picks out. Ending steps at the kinks is
     * exact. */
    const vmask shows_bands = is_terraced & (rough > 0.3f) & (swing > FAINTEST_EDGE);
    code = shows_bands ? rough_code : code;
    if (options.interpolation == VX_CUBIC)
        code = encode(code & VX_CELL_KIND,
                      VX_RATE_OF(code, as_vfloat) * (code >= VX_CELL_EXACT ? (vfloat)3.0f : (vfloat)1.5f));
    if (options.interpolation == VX_NEAREST)
        code = encode(VX_CELL_CUBES, options.lit ? vmax(rate_for(shading), 1.0f) : (vfloat)0.0f);
    else
        code = roughness == INFINITY ? encode(VX_CELL_CUBES, vmax(midpoint_rate, 2.0f)) : code;
    if (function->shape.label_count > 0 && options.interpolation != VX_NEAREST)
        code = encode(VX_CELL_GENTLE, range > 0.0f ? vclamp(4.0f * vsqrt(peak), 1.0f, 4.0f) : (vfloat)0.0f);
    return active ? code : (vint)VX_MAX_DISTANCE;
}
