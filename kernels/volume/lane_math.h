/* Arithmetic on lanes. CPU drivers' own fmin, exp2 and pow are several times slower than these. */
#include "lanes.h"

/* Whether a vector is one of AVX2's registers, and the compiler takes its built-ins. */
#if VX_LANES == 8 && defined(__AVX2__)
#define VX_AVX2 1
#else
#define VX_AVX2 0
#endif

#define UNROLL _Pragma("unroll")
#define FOR_EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
/* For large functions. A CPU's compiler optimises an inline function again in each of its callers, which
 * takes seconds. */
#if VX_LANES == 1
#define OUTLINE INLINE
#else
#define OUTLINE static __attribute__((noinline))
#endif
/* For loops of a few turns, which a CPU's compiler takes a quarter of a second to vectorise. */
#if VX_LANES == 1
#define SHORT_LOOP
#else
#define SHORT_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
#endif
#define FOR_AXES(axis) FOR_EACH (axis, 3)

typedef struct {
    vfloat v[3];
} vec3;

/* vmin and vmax give `b` where `a` is NaN. */
#if VX_LANES == 1
#define vmin fmin
#define vmax fmax
#define vabs fabs
#define vsaturate(x) clamp(x, 0.0f, 1.0f)
#define vfloor floor
#define vsqrt fast_sqrt
#define vrsqrt fast_rsqrt

/* NVIDIA's native_ functions spend several instructions on denormals, whatever the build's options are. */
#ifdef VX_NVIDIA
#define FAST(name, instruction)                                                                              \
    INLINE float fast_##name(float x)                                                                        \
    {                                                                                                        \
        __asm__(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x));                                            \
        return x;                                                                                            \
    }
FAST(recip, "rcp")
#define vdivide(a, b) ((a)*fast_recip(b))
#else
/* Others' native_recip may have only 12 bits, too few to place a plane. */
#define vdivide(a, b) ((a) / (b))
#define FAST(name, instruction)                                                                              \
    INLINE float fast_##name(float x)                                                                        \
    {                                                                                                        \
        return native_##name(x);                                                                             \
    }
#endif
FAST(sqrt, "sqrt")
FAST(rsqrt, "rsqrt")
FAST(exp2, "ex2")
FAST(log2, "lg2")
#else
INLINE vfloat vmin(vfloat a, vfloat b)
{
    return a < b ? a : b;
}

INLINE vfloat vmax(vfloat a, vfloat b)
{
    return a > b ? a : b;
}

#define vabs(x) as_vfloat(as_vint(x) & 0x7FFFFFFF)
#define vsaturate(x) vmin(vmax(x, 0.0f), 1.0f)
#if VX_AVX2
#define vfloor(x) __builtin_ia32_roundps256(x, 9) /* Down, without an exception. */
#else
#define vfloor(x) (to_vfloat(to_vint((x) + 1.0f)) - 1.0f) /* For x above -1. */
#endif
#define vdivide(a, b) ((a) / (b))
#define vsqrt(x) sqrt((vfloat)(x))
#define vrsqrt(x) (1.0f / vsqrt(x))
#endif

/* Hides a value from the optimiser, which merges shuffles with loads badly, and narrows AVX2's masks and
 * NVIDIA's integers. */
INLINE vint settled(vint value)
{
#if (VX_LANES == 16 && defined(__AVX512F__)) || VX_AVX2
    __asm__("" : "+v"(value));
#elif defined(VX_NVIDIA)
    __asm__("" : "+r"(value));
#endif
    return value;
}

INLINE vint imin(vint a, vint b)
{
    return a < b ? a : b;
}

INLINE vint imax(vint a, vint b)
{
    return a > b ? a : b;
}

#define vclamp(x, low, high) vmin(vmax(x, low), high)
#define iclamp(x, low, high) imin(imax(x, low), high)
#define is_nan(x) ((x) != (x))
#define ALL_LANES ((vint)0 == 0)
#define NO_LANES ((vint)0 != 0)

/* To the nearest whole number, for x below 2^22. */
#define vround(x) (((x) + 0x1.8p23f) - 0x1.8p23f)

INLINE vfloat lerp(vfloat a, vfloat b, vfloat f)
{
    return (b - a) * f + a;
}

/* The first of the two items that a position lies between, from `first` to `last`, and the fraction of the
 * way to the second. The same bounds on the position are `lowest` and `highest`. */
INLINE vint split_position(vfloat position, int first, int last, float lowest, float highest,
                           vfloat *fraction)
{
#if VX_LANES == 1 /* A GPU saturates for nothing. */
    const int item = max(min(convert_uint_sat(position), (uint)last), (uint)first);
    *fraction = vsaturate(position - item);
#else
    const vfloat inside = vclamp(position, lowest, highest);
    const vint item = imin(to_vint(inside), last);
    *fraction = inside - to_vfloat(item);
#endif
    return item;
}

/* The bits of a small integer are also a denormal float, and NVIDIA's GPUs compute with those at full speed.
 * So there, blending along x takes the place of converting: its weights are TINY_WEIGHT times too large, and
 * its results TINY_SCALE times too small. */
#define TINY_WEIGHT 0x1p126f
#define TINY_SCALE 0x1p23f

/* The weights add up exactly, so equal values give their own. */
INLINE vfloat lerp_tiny(vfloat a, vfloat b, vfloat f)
{
    const vfloat left = TINY_WEIGHT - f * TINY_WEIGHT;
    return fma(b, TINY_WEIGHT - left, a * left);
}

INLINE vfloat dot3(vec3 a, vec3 b)
{
    return a.v[0] * b.v[0] + a.v[1] * b.v[1] + a.v[2] * b.v[2];
}

INLINE vec3 scale3(vec3 a, vfloat factor)
{
    FOR_AXES (i)
        a.v[i] *= factor;
    return a;
}

INLINE vec3 along(vec3 origin, vec3 direction, vfloat t)
{
    FOR_AXES (i)
        origin.v[i] = direction.v[i] * t + origin.v[i];
    return origin;
}

INLINE vec3 choose3(vmask mask, vec3 yes, vec3 no)
{
    FOR_AXES (i)
        no.v[i] = mask ? yes.v[i] : no.v[i];
    return no;
}

#define SPLAT3(array) ((vec3){{(vfloat)((array)[0]), (vfloat)((array)[1]), (vfloat)((array)[2])}})
#define ROW_TIMES(row, p) ((row)[0] * (p).v[0] + (row)[1] * (p).v[1] + (row)[2] * (p).v[2])
#define TRANSFORM_VECTOR(m, p) ((vec3){{ROW_TIMES((m)[0], p), ROW_TIMES((m)[1], p), ROW_TIMES((m)[2], p)}})
#define TRANSFORM_POINT(m, p)                                                                                \
    ((vec3){{ROW_TIMES((m)[0], p) + (m)[0][3], ROW_TIMES((m)[1], p) + (m)[1][3],                             \
             ROW_TIMES((m)[2], p) + (m)[2][3]}})

/* 1 - exp(-depth) for depth >= 0, with a relative error under 1e-4 however thin the step is. */
INLINE vfloat absorbed(vfloat depth)
{
#if VX_LANES == 1
    return depth < 0.01f ? depth * (1.0f - 0.5f * depth) : 1.0f - fast_exp2(depth * -M_LOG2E_F);
#else
    const vfloat exponent = vmin(depth * M_LOG2E_F, 64.0f);
    const vint whole = to_vint(exponent + 0.5f);
    const vfloat x = (exponent - to_vfloat(whole)) * M_LN2_F;
    const vfloat part = x * (1.0f + x * (-0.5f + x * (0.1666667f + x * (-0.0418338f + x * 0.0083572f))));
    const vfloat power = as_vfloat((127 - whole) << 23);
    return power * part + (1.0f - power);
#endif
}

/* For x > 0, within 3e-5. */
INLINE vfloat vlog(vfloat x)
{
#if VX_LANES == 1
    return fast_log2(x) * M_LN2_F;
#else
    const vint exponent = (as_vint(x) - 0x3F3504F3) >> 23; /* Leaves a mantissa from sqrt(1/2) to sqrt(2). */
    const vfloat mantissa = as_vfloat(as_vint(x) - (exponent << 23));
    const vfloat s = (mantissa - 1.0f) / (mantissa + 1.0f);
    return to_vfloat(exponent) * M_LN2_F + s * (2.0f + s * s * (0.6666667f + s * s * 0.408f));
#endif
}

/* For x from 0 to 1. */
INLINE vfloat vpow(vfloat x, float exponent)
{
#if VX_LANES == 1
    return fast_exp2(exponent * fast_log2(fmax(x, 1e-30f)));
#else
    if (exponent == (float)((int)exponent & 0xFF)) { /* Squaring is quicker. */
        vfloat power = 1.0f;
        for (int bits = exponent; bits; bits >>= 1, x *= x)
            if (bits & 1)
                power *= x;
        return power;
    }
    return 1.0f - absorbed(vmax(-exponent * vlog(vmax(x, 1e-30f)), 0.0f));
#endif
}
