/* The colour of a projection. The transfer function's extinction holds plain opacity here. */
#include "volume/transfer.h"

/* A projection's stored value, from its state's colour; NaN where the ray met nothing. */
INLINE vfloat projected_value(bool is_mean, float zero, vec3 state)
{
    const vfloat value = is_mean ? state.v[0] / state.v[1] + zero : state.v[0];
    return state.v[1] > 0.0f ? value : (vfloat)NAN;
}

INLINE material paint_of(const transfer *function, vfloat value)
{
    const vfloat known = is_nan(value) ? (vfloat)0.0f : value;
    material paint = function->shape.label_count > 0 ? classify_label(function, known)
                                                     : classify_exactly(function, false, known);
    paint.extinction = is_nan(value) ? (vfloat)0.0f : vmin(paint.extinction, 1.0f);
    return paint;
}
