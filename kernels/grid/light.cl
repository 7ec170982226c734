/* The rule of a beam of light. The state is what is left of each ray after a layer.
 *
 * Interpolating from cell to cell would blur an oblique shadow more with every layer. So the rays keep their
 * own lattice, which lies a fraction of a cell downstream of the grid's and is renumbered whenever that
 * fraction passes 1. Rays read the grid by interpolation and cells read the rays, and neither feeds back. */
#define REACH 2 /* One for the renumbering and one for the blur. */
#define OUTSIDE 1.0f
#include "grid/window.h"

typedef struct {
    vx_beam beam;
    __global const float *extinction;
    __global float *light;
} rule;

#define RULE_PARAMETERS const vx_beam beam, __global const float *restrict extinction, __global float *light
#define MAKE_RULE                                                                                            \
    {                                                                                                        \
        beam, extinction, light                                                                              \
    }

/* The extinctions around a ray: its own cell's, then downstream in x, in y and in both. */
typedef struct {
    vfloat own, past_x, past_y, past_both;
} inputs;

/* 0 outside the grid. */
INLINE vfloat extinction_at(const rule *law, const vx_fall_layout *grid, uint index, int y, int x)
{
    const vmask is_inside = as_vuint(x + LANE_INDEX) < (uint)law->beam.count[1];
    if ((uint)y >= (uint)law->beam.count[0] || (VX_LANES == 1 && !vany(is_inside)))
        return 0.0f;
    return is_inside ? load_cells(law->extinction, index, grid->cells) : 0.0f;
}

/* A ray past the last cell is still needed by that cell, so to it the cell's extinction goes on. */
INLINE inputs load_inputs(const rule *law, const vx_fall_layout *grid, uint index, int y, int x)
{
    const vx_beam *beam = &law->beam;
    y -= beam->first[0];
    x -= beam->first[1];
    if (VX_LANES > 1 && y > 0 && y + 1 < beam->count[0] && x > 0 && x + VX_LANES < beam->count[1]) {
        __global const float *own = law->extinction + index;
        __global const float *past_y = law->extinction + (index + beam->side[0] * grid->row_stride);
        const inputs inner = {load_run(own), load_run(own + beam->side[1]), load_run(past_y),
                              load_run(past_y + beam->side[1])};
        return inner;
    }
    const int dy = (uint)(y + beam->side[0]) < (uint)beam->count[0] ? beam->side[0] : 0;
    const vmask has_next = as_vuint(x + beam->side[1] + LANE_INDEX) < (uint)beam->count[1];
    const int dx = VX_LANES > 1 || vany(has_next) ? beam->side[1] : 0;
    const uint next_row = index + dy * grid->row_stride;
    inputs cell = {extinction_at(law, grid, index, y, x), extinction_at(law, grid, index + dx, y, x + dx),
                   extinction_at(law, grid, next_row, y + dy, x),
                   extinction_at(law, grid, next_row + dx, y + dy, x + dx)};
#if VX_LANES > 1
    cell.past_x = has_next ? cell.past_x : cell.own;
    cell.past_both = has_next ? cell.past_both : cell.past_y;
#endif
    return cell;
}

INLINE void expect_inputs(const rule *law, uint index)
{
    fetch_early(law->extinction, index);
    if (law->beam.add)
        fetch_early(law->light, index);
}

/* exp(-extinction * length): exactly 1 for empty or NaN cells, and at least 2^-40. */
INLINE vfloat transmittance(vfloat extinction, float length)
{
    vfloat halvings = extinction * (length * M_LOG2E_F);
    halvings = halvings > 0.0f ? halvings : 0.0f;
    halvings = halvings < 40.0f ? halvings : 40.0f;
#if VX_LANES == 1
    return exp2(-halvings);
#else
    /* A CPU driver's exp2 is a call, and several times slower. This is its series, good to 3e-6. */
    const vint whole = to_vint(halvings + 0.5f);
    const vfloat r = (to_vfloat(whole) - halvings) * M_LN2_F;
    const vfloat series =
        1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
    return as_vfloat(as_vint(series) - (whole << 23));
#endif
}

/* Both leave equal values exactly as they are. */
INLINE vfloat between(vfloat a, vfloat b, vfloat fraction)
{
    return a + (b - a) * fraction;
}

INLINE vfloat blurred(vfloat before, vfloat centre, vfloat after, float blur)
{
    return centre + ((before - centre) + (after - centre)) * blur;
}

INLINE vfloat advance(const rule *law, int layer, window above, inputs cell, vfloat *result)
{
    const vx_beam *beam = &law->beam;
    const uint one = 1u << VX_SLOPE_BITS;
    const uint phase_y = layer * beam->slope[0] % one, phase_x = layer * beam->slope[1] % one;
    const float fraction_y = phase_y * (1.0f / one), fraction_x = phase_x * (1.0f / one);
    const int side_y = beam->side[0], side_x = beam->side[1];
    const int from_y = phase_y < beam->slope[0] ? -side_y : 0,
              from_x = phase_x < beam->slope[1] ? -side_x : 0;

    /* Interpolating extinction instead would widen an opaque body by a whole cell. Beside a surface, the ray
     * downstream is already partly inside it, so the cell leans on the ray upstream. */
    vfloat passed = 1.0f, upstream_y = fraction_y, upstream_x = fraction_x;
    if (vany((as_vint(cell.own) | as_vint(cell.past_x) | as_vint(cell.past_y) | as_vint(cell.past_both)) !=
             0)) {
        const vfloat own = passed = transmittance(cell.own, beam->length);
        if (beam->slope[1] != 0) {
            const vfloat past = transmittance(cell.past_x, beam->length);
            passed = between(own, past, fraction_x);
            upstream_x = between(fraction_x, 1.0f, own > past ? own - past : 0.0f);
        }
        if (beam->slope[0] != 0) {
            const vfloat past = transmittance(cell.past_y, beam->length);
            const vfloat next_row = between(past, transmittance(cell.past_both, beam->length), fraction_x);
            passed = between(passed, next_row, fraction_y);
            upstream_y = between(fraction_y, 1.0f, own > past ? own - past : 0.0f);
        }
    }

    vfloat at_cell[3], at_ray[3]; /* For the rows upstream, level and downstream. */
#pragma unroll
    for (int i = 0; i < 3; i++) {
        const int dy = from_y + (i - 1) * side_y;
        const vfloat upstream = tap(above, dy, from_x - side_x), centre = tap(above, dy, from_x);
        at_cell[i] = between(centre, upstream, upstream_x);
        at_ray[i] = blurred(upstream, centre, tap(above, dy, from_x + side_x), beam->blur[1]);
    }
    *result = between(at_cell[1], at_cell[0], upstream_y);
    const vfloat left = blurred(at_ray[0], at_ray[1], at_ray[2], beam->blur[0]) * passed;
    return left > 1e-10f ? left : 0.0f; /* Keeps clear of denormals, which are slow on some CPUs. */
}

INLINE void store_result(const rule *law, const vx_fall_layout *grid, uint index, int y, int x, vfloat result)
{
    y -= law->beam.first[0];
    x -= law->beam.first[1];
    if ((uint)y >= (uint)law->beam.count[0] || (uint)x >= (uint)law->beam.count[1])
        return;
    const int count = law->beam.count[1] - x;
    __global float *to = law->light + index;
    result *= law->beam.share;
    if (!law->beam.add)
        stream_cells(result, to, count, grid->cells);
    else if (VX_LANES == 1 || count >= VX_LANES)
        store_run(load_run(to) + result, to);
    else {
        const float_lanes run = {result};
        for (int i = 0; i < count; i++)
            to[i] += run.each[i];
    }
}

#include "grid/fall.h"
