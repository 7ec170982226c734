/* Lane types: one text serves VX_LANES = 1 (a GPU work-item) and 8 or 16 (a CPU's vector registers), because
 * CPU drivers do not vectorise a kernel whose loops diverge.
 *
 * A comparison gives a vmask: 0 or 1 in one lane, 0 or -1 in several. So combine masks with &, | and !,
 * choose with ?:, and test with vany() and vall(); never use ~, select(), any() or a mask's numeric value. */
#ifndef VX_LANES_H
#define VX_LANES_H

#define VX_JOIN_TOKENS(a, b) a##b
#define VX_JOIN(a, b) VX_JOIN_TOKENS(a, b)
#define INLINE static inline __attribute__((always_inline))

/* Intel's CPU runtime would widen each kernel again, across work-items, and take minutes to compile it. */
#ifdef cl_intel_vec_len_hint
#pragma OPENCL EXTENSION cl_intel_vec_len_hint : enable
#define __kernel __kernel __attribute__((intel_vec_len_hint(1)))
#define kernel __kernel
#endif

#if VX_LANES == 1
#define WIDE(name) name
#define LANE_INDEX 0
#define load_lanes(pointer) (*(pointer))
#define store_lanes(value, pointer) (*(pointer) = (value))
#else
#define WIDE(name) VX_JOIN(name, VX_LANES)
#define load_lanes(pointer) WIDE(vload)(0, pointer)
#define store_lanes(value, pointer) WIDE(vstore)(value, 0, pointer)
#if VX_LANES == 8
#define LANE_INDEX ((int8)(0, 1, 2, 3, 4, 5, 6, 7))
#else
#define LANE_INDEX ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#endif
#endif

typedef WIDE(float) vfloat;
typedef WIDE(int) vint;
typedef WIDE(uint) vuint;
typedef WIDE(int) vmask;

#define as_vfloat WIDE(as_float)
#define as_vint WIDE(as_int)
#define as_vuint WIDE(as_uint)
#define to_vfloat WIDE(convert_float)
#define to_vint WIDE(convert_int) /* Rounds towards zero. */

#define LANE_BITS ((int8)(1, 2, 4, 8, 16, 32, 64, 128))

/* Bit i is lane i's, for eight lanes whatever VX_LANES is. PoCL's any() is a chain of branches. */
INLINE uint lane_bits(int8 mask)
{
#ifdef __AVX__
    return __builtin_ia32_movmskps256(as_float8(mask));
#else
    const int8 bits = mask & LANE_BITS;
    const int4 four = bits.lo | bits.hi;
    const int2 two = four.lo | four.hi;
    return two.x | two.y;
#endif
}

INLINE uint mask_bits(vmask mask)
{
#if VX_LANES == 1
    return mask != 0;
#elif VX_LANES == 8
    return lane_bits(mask);
#elif defined(__AVX512DQ__)
    return __builtin_ia32_cvtd2mask512(mask);
#else
    return lane_bits(mask.lo) | lane_bits(mask.hi) << 8;
#endif
}
#define vany(mask) (mask_bits(mask) != 0)
#define vall(mask) (!vany(!(mask)))

#endif
