/* Blends 8- and 16-bit neighbours along x without converting each: AVX2 multiplies two pairs of integers and
 * adds them in one instruction. Weights have 15 bits, as a position past voxel 256 has for its fraction. */
#include "volume/voxels.h"

#define HAS_PAIRS(type) (VX_AVX2 && ((type) == VX_VOXEL_U8 || (type) == VX_VOXEL_U16))
/* The weights are negated, because -2^15 fits 16 bits and 2^15 does not. */
#define PAIR_SCALE (-0x1p-15f)

/* Voxels i and i + 1 of a row of `count`, blended, in units of PAIR_SCALE and plus a constant. */
INLINE vint blend_pair(const raw_row *row, int type, int count, int i, vfloat fraction)
{
#if VX_AVX2
    typedef char __attribute__((ext_vector_type(32))) bytes;
    const vint right = to_vint(fraction * 0x1p15f + 0.5f), weights = (right ^ 0x8000) | -right << 16;
    vint words[2], pair;
    unpack_words(row, ROW_WORDS(type, count), words);
    if (type == VX_VOXEL_U8) {
        const vint places = (LANE_INDEX % 4 * 4 + i) * 0x10001 + (int)0x80018000; /* 0x80 gives a zero. */
        pair = __builtin_astype(
            __builtin_ia32_pshufb256(__builtin_astype(words[0], bytes), __builtin_astype(places, bytes)),
            vint);
    } else {
        pair = (i == 1 ? as_vint(as_vuint(words[0]) >> 16) | words[1] << 16 : words[i / 2]) ^ (int)0x80008000;
    }
    return __builtin_ia32_pmaddwd256(as_short16(pair), as_short16(weights));
#else
    return 0;
#endif
}
