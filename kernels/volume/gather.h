/* Loads with a different address in each lane. Scalar loads match or beat x86's gather instructions, and
 * one wide load for each lane with shuffles afterwards beats several narrow ones. */
#include "volume/lane_math.h"

#if VX_LANES == 1
#define LANES_OF(F) F(0)
#define AT(lane) index
#else
#define AT(lane) index.s##lane
/* clang-format off */
#if VX_LANES == 8
#define LOW_LANES(F) F(0), F(1), F(2), F(3)
#define HIGH_LANES(F) F(4), F(5), F(6), F(7)
#else
#define LOW_LANES(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
#define HIGH_LANES(F) F(8), F(9), F(a), F(b), F(c), F(d), F(e), F(f)
#endif
/* clang-format on */
#define LANES_OF(F) LOW_LANES(F), HIGH_LANES(F)
#endif

INLINE vint gather_byte(__global const uchar *items, vuint index)
{
#define BYTE(lane) (int)items[AT(lane)]
    return (vint)(LANES_OF(BYTE));
}

INLINE vint gather_short(__global const ushort *items, vuint index)
{
    return (vint)(LANES_OF(BYTE));
}

INLINE vfloat gather_float(__global const float *items, vuint index)
{
#define FLOAT(lane) items[AT(lane)]
    return (vfloat)(LANES_OF(FLOAT));
}

#if VX_LANES > 1
/* Only CPUs have several lanes, and they load from any address. `index` counts items of `size` bytes. */
typedef int __attribute__((aligned(1))) loose_int;
typedef long __attribute__((aligned(1))) loose_long;
typedef int4 __attribute__((aligned(1))) loose_int4;
#define LOOSE(type, lane) (*(__global const type *)(bytes + (size_t)AT(lane) * size))

INLINE vint gather_word(__global const uchar *bytes, vuint index, int size)
{
#define WORD(lane) LOOSE(loose_int, lane)
    return (vint)(LANES_OF(WORD));
}

INLINE void gather_2_words(__global const uchar *bytes, vuint index, int size, vint *words)
{
#define PAIR(lane) LOOSE(loose_long, lane)
#if VX_LANES == 8
    const vint low = as_vint((long4)(LOW_LANES(PAIR))), high = as_vint((long4)(HIGH_LANES(PAIR)));
#else
    const vint low = as_vint((long8)(LOW_LANES(PAIR))), high = as_vint((long8)(HIGH_LANES(PAIR)));
#endif
    words[0] = (vint)(low.even, high.even);
    words[1] = (vint)(low.odd, high.odd);
}

INLINE void gather_4_words(__global const uchar *bytes, vuint index, int size, vint *words)
{
#define QUAD(lane) LOOSE(loose_int4, lane)
#if VX_LANES == 8
#define QUADS(a, b, c, d) (vint)(QUAD(a), QUAD(b))
#define UNPACK_LOW(a, b) (vint)(a.s01, b.s01, a.s45, b.s45)
#define UNPACK_HIGH(a, b) (vint)(a.s23, b.s23, a.s67, b.s67)
#else
#define QUADS(a, b, c, d) (vint)(QUAD(a), QUAD(b), QUAD(c), QUAD(d))
#define UNPACK_LOW(a, b) (vint)(a.s01, b.s01, a.s45, b.s45, a.s89, b.s89, a.scd, b.scd)
#define UNPACK_HIGH(a, b) (vint)(a.s23, b.s23, a.s67, b.s67, a.sab, b.sab, a.sef, b.sef)
#endif
    /* A 4x4 transpose within each 128 bits. */
    const vint r0 = QUADS(0, 4, 8, c), r1 = QUADS(1, 5, 9, d), r2 = QUADS(2, 6, a, e), r3 = QUADS(3, 7, b, f);
    const vint low01 = UNPACK_LOW(r0, r1), low23 = UNPACK_LOW(r2, r3);
    const vint high01 = UNPACK_HIGH(r0, r1), high23 = UNPACK_HIGH(r2, r3);
#if VX_LANES == 8
#define PICK(a, b, i, j, k, l) (vint)(a.s##i, b.s##i, a.s##j, b.s##j)
#else
#define PICK(a, b, i, j, k, l) (vint)(a.s##i, b.s##i, a.s##j, b.s##j, a.s##k, b.s##k, a.s##l, b.s##l)
#endif
    words[0] = PICK(low01, low23, 02, 46, 8a, ce);
    words[1] = PICK(low01, low23, 13, 57, 9b, df);
    words[2] = PICK(high01, high23, 02, 46, 8a, ce);
    words[3] = PICK(high01, high23, 13, 57, 9b, df);
}
#endif

INLINE void gather_float4(__global const float *rows, vuint index, vfloat *columns)
{
#if VX_LANES == 1
    const float4 row = ((__global const float4 *)rows)[index];
    columns[0] = row.x, columns[1] = row.y, columns[2] = row.z, columns[3] = row.w;
#else
    vint words[4];
    gather_4_words((__global const uchar *)rows, index, sizeof(float4), words);
    FOR_EACH (i, 4)
        columns[i] = as_vfloat(words[i]);
#endif
}

/* A table of up to SHORT_TABLE floats fits two x86 registers, where a look-up is a permutation. */
#if VX_LANES == 16 && defined(__AVX512F__)
#define SHORT_TABLE 32
INLINE vfloat look_up_short(__global const float *table, vint index)
{
    return __builtin_ia32_vpermi2varps512(vload16(0, table), index, vload16(1, table));
}
#elif VX_LANES == 8 && defined(__AVX2__)
#define SHORT_TABLE 16
INLINE vfloat look_up_short(__global const float *table, vint index)
{
    return select(__builtin_ia32_permvarsf256(vload8(0, table), index),
                  __builtin_ia32_permvarsf256(vload8(1, table), index), index << 28);
}
#else
#define SHORT_TABLE 0
#define look_up_short(table, index) gather_float(table, as_vuint(index))
#endif
