/* The rule of `waterfall`. Options: RADIUS, COMBINE, HAS_TRANSMIT and HAS_EXPRESSION. */
#include "grid/cells.h"

#define REACH RADIUS
#define SIDE (2 * RADIUS + 1)
#define IS_SMALL (RADIUS <= 2)

#if COMBINE == VX_SUM && !defined(HAS_EXPRESSION)
#define IS_LINEAR
#define OUTSIDE 0.0f
#else
/* No number is neutral under every rule. Arithmetic never yields this NaN. */
#define OUTSIDE_BITS 0x7FE5C3A1
#define OUTSIDE as_float(OUTSIDE_BITS)
#endif
#include "grid/window.h"

INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return a * b + c;
}

/* From here on each operation rounds as NumPy's does. */
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
    __global const float *source, *transmit;
    __global float *out;
#if IS_SMALL && !defined(HAS_EXPRESSION)
    float weights[SIDE * SIDE];
#else
    __constant float *weights;
#endif
} rule;

#define RULE_PARAMETERS                                                                                      \
    __global const float *restrict source, __global const float *restrict transmit,                          \
        __constant float *weights, __global float *restrict out
#define MAKE_RULE make_rule(source, transmit, weights, out)

INLINE rule make_rule(RULE_PARAMETERS)
{
    rule law = {source, transmit, out};
#if IS_SMALL && !defined(HAS_EXPRESSION)
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++)
        law.weights[i] = weights[i];
#else
    law.weights = weights;
#endif
    return law;
}

typedef struct {
    vfloat source, transmit;
} inputs;

INLINE inputs load_inputs(const rule *law, const vx_fall_layout *grid, uint index, int y, int x)
{
    const inputs cell = {load_cells(law->source, index, grid->cells),
                         HAS_TRANSMIT ? load_cells(law->transmit, index, grid->cells) : (vfloat)(1.0f)};
    return cell;
}

INLINE void expect_inputs(const rule *law, uint index)
{
    fetch_early(law->source, index);
    if (HAS_TRANSMIT)
        fetch_early(law->transmit, index);
}

/* A NaN wins, as in numpy.maximum. */
INLINE vfloat combine(vfloat a, vfloat b)
{
#if COMBINE == VX_SUM
    return a + b;
#elif COMBINE == VX_MAXIMUM
    return (b > a) | (b != b) ? b : a;
#else
    return (b < a) | (b != b) ? b : a;
#endif
}
#define NEUTRAL (COMBINE == VX_SUM ? 0.0f : COMBINE == VX_MAXIMUM ? -INFINITY : INFINITY)

#ifdef HAS_EXPRESSION
INLINE float spread(float value, int dy, int dx);
#endif

INLINE vfloat take_in(const rule *law, vfloat inflow, vfloat value, int dy, int dx)
{
#ifdef IS_LINEAR
    return multiply_add(value, law->weights[(RADIUS + dy) * SIDE + RADIUS + dx], inflow);
#else
    float_lanes passed = {value};
#ifdef HAS_EXPRESSION
#pragma unroll
    for (int i = 0; i < VX_LANES; i++)
        passed.each[i] = spread(passed.each[i], dy, dx);
#else
    passed.all *= law->weights[(RADIUS + dy) * SIDE + RADIUS + dx];
#endif
    return as_vint(value) == OUTSIDE_BITS ? inflow : combine(inflow, passed.all);
#endif
}

INLINE vfloat advance(const rule *law, int layer, window above, inputs cell, vfloat *result)
{
    vfloat inflow = NEUTRAL;
#if IS_SMALL
#pragma unroll
#endif
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        vfloat from_row = NEUTRAL; /* Short chains, which overlap and round less. */
#if RADIUS <= 8
#pragma unroll
#endif
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            from_row = take_in(law, from_row, tap(above, -dy, -dx), dy, dx);
        inflow = dy == -RADIUS ? from_row : combine(inflow, from_row);
    }
    const vfloat open = cell.transmit == 0.0f ? cell.source : combine(cell.source, cell.transmit * inflow);
    *result = layer == 0 ? cell.source : open;
    return *result;
}

INLINE void store_result(const rule *law, const vx_fall_layout *grid, uint index, int y, int x, vfloat result)
{
    stream_cells(result, law->out + index, grid->width - x, grid->cells);
}

#include "grid/fall.h"
#include "grid/expression.h"
