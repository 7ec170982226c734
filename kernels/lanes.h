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

#if VX_LANES == 1
#define mask_bits(mask) ((uint)((mask) != 0))
#else
/* Bit i is lane i's. PoCL's any() is a chain of branches. */
INLINE uint mask_bits(vmask mask)
{
#if VX_LANES == 16 && defined(__AVX512DQ__)
    return __builtin_ia32_cvtd2mask512(mask);
#elif VX_LANES == 8 && defined(__AVX__)
    return __builtin_ia32_movmskps256(as_float8(mask));
#else
    const vint bits = mask & (vint)1 << LANE_INDEX;
#if VX_LANES == 16
    const int8 eight = bits.lo | bits.hi;
#else
    const int8 eight = bits;
#endif
    const int4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
#endif
}
#endif
#define vany(mask) (mask_bits(mask) != 0)
#define vall(mask) (!vany(!(mask)))

#endif
