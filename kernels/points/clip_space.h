/* Matrix times vertex with about twice float's precision, since a view's translation cancels most digits of a
 * vertex far from the origin. Doubles serve where the device has them, and pairs of floats elsewhere. */
#ifndef VX_POINTS_CLIP_SPACE_H
#define VX_POINTS_CLIP_SPACE_H

#include "lanes.h"

#if VX_HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double precise;
typedef double4 precise4;

#define from_float(value) ((double)(value))
#define from_double_bits as_double
#define from_column_bits as_double4
#define to_float4(v) ((float4)((float)(v).x, (float)(v).y, (float)(v).z, (float)(v).w))

INLINE precise4 add_product(precise4 sum, precise4 column, precise factor)
{
    return column * factor + sum;
}

#else
#pragma OPENCL FP_CONTRACT OFF

/* The value is `hi` + `lo`. */
typedef float2 precise;
typedef float8 precise4;

#define from_float(value) ((float2)(0, value))
#define from_column_bits as_float8 /* The host splits the matrices. */
#define to_float4(v) ((v).hi + (v).lo)

INLINE precise from_double_bits(ulong bits)
{
    const int exponent = (int)(bits >> 52 & 0x7FF) - 1023;
    const float2 digits = (float2)(bits & 0x1FFFFFFF, (bits >> 29 & 0x7FFFFF) | 0x800000);
    return ldexp(bits >> 63 ? -digits : digits, (int2)(exponent - 52, exponent - 23));
}

/* The rounding errors of the product (by fma) and of the sum (by Knuth's two-sum) go to the low part. */
INLINE precise4 add_product(precise4 sum, precise4 column, precise factor)
{
    const float4 product = column.hi * factor.hi;
    const float4 total = sum.hi + product, added = total - sum.hi;
    const float4 lost =
        fma(column.hi, (float4)factor.hi, -product) + ((sum.hi - (total - added)) + (product - added));
    return (float8)(sum.lo + lost + (column.lo * factor.hi + column.hi * factor.lo), total);
}
#endif

#endif
