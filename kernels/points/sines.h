/* Sine and cosine together, to 2e-7, in arithmetic that fills vector registers. */
#ifndef VX_POINTS_SINES_H
#define VX_POINTS_SINES_H

#include "lanes.h"

typedef struct {
    vfloat sine, cosine;
} sines;

/* Up to here the quarter turns are counted well enough for the series below. */
#define LARGE_ANGLE 65536.0f

INLINE sines sines_of_modest(vfloat angle)
{
    /* Adding 1.5 * 2^23 rounds to a whole number, which is then in the low bits. */
    const vfloat shifted = fma(angle, (vfloat)M_2_PI_F, (vfloat)0x1.8p23f);
    const vfloat quarters = shifted - 0x1.8p23f;
    const vuint quadrant = as_vuint(shifted);
    /* Pi / 2 in two parts (Cody and Waite), leaving |x| <= pi / 4. */
    const vfloat x = fma(quarters, (vfloat)0x1.777a5cp-25f, fma(quarters, (vfloat)-0x1.921fb6p0f, angle));
    const vfloat x2 = x * x;
    const vfloat odd =
        x + x * x2 * (-1 / 6.0f + x2 * (1 / 120.0f + x2 * (-1 / 5040.0f + x2 * (1 / 362880.0f))));
    const vfloat even = 1 + x2 * (-0.5f + x2 * (1 / 24.0f + x2 * (-1 / 720.0f + x2 * (1 / 40320.0f))));

    const vmask swap = (quadrant & 1u) != 0u;
    return (sines){as_vfloat(as_vuint(swap ? even : odd) ^ ((quadrant & 2u) << 30)),
                   as_vfloat(as_vuint(swap ? odd : even) ^ (((quadrant + 1u) & 2u) << 30))};
}

INLINE sines sines_of(vfloat angle)
{
    sines result = sines_of_modest(angle);
    const vmask large = (angle > LARGE_ANGLE) | (angle < -LARGE_ANGLE);
    if (vany(large)) {
        result.sine = large ? sin(angle) : result.sine;
        result.cosine = large ? cos(angle) : result.cosine;
    }
    return result;
}

#endif
