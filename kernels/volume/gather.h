/* Loads with a different address in each lane.
 *
 * Scalar loads that insert into a register are twice as fast as x86's gather instructions when several rows
 * share their indices. So callers loop over lanes and fetch each lane's part of every row, then unpack the
 * rows. */
#include "volume/lane_math.h"

/* Indices where scalar code can reach them. Through memory is the quickest way, and `volatile` insists on it.
 */
typedef union {
    vuint lanes;
    uint at[VX_LANES];
} lane_indices;

#define SPILL(name, index) const SPILLED lane_indices name = {index}

#if VX_LANES == 1
#define SPILLED

/* A GPU's loads must be aligned, so there a row is only its address. */
typedef __global const uchar *raw_row;

#define QUAD 1

INLINE void fetch_quad(raw_row *row, int words, int quad, __global const uchar *start, const size_t *offsets)
{
    *row = start + offsets[0];
}

INLINE void unpack_words(const raw_row *row, int count, vint *words)
{
    if (count == 4)
        vstore4(*(__global const int4 *)*row, 0, words);
    else if (count == 2)
        vstore2(*(__global const int2 *)*row, 0, words);
    else
        *words = *(__global const int *)*row;
}

#else
#define SPILLED volatile

/* Only CPUs have several lanes, and they load from any address. */
typedef int __attribute__((aligned(1))) loose_int;
typedef long __attribute__((aligned(1))) loose_long;
typedef int4 __attribute__((aligned(1))) loose_int4;

typedef struct {
    int4 parts[VX_LANES];
} raw_row;

#define QUAD 4

/* Four lanes' parts of a row. Whole parts are written at once, or the compiler takes a second longer. */
INLINE void fetch_quad(raw_row *row, int words, int quad, __global const uchar *start, const size_t *offsets)
{
#define LOOSE(type, lane) (*(__global const loose_##type *)(start + offsets[lane]))
    if (words == 1) {
        row->parts[quad] = (int4)(LOOSE(int, 0), LOOSE(int, 1), LOOSE(int, 2), LOOSE(int, 3));
    } else if (words == 2) {
        FOR_EACH (i, 2) {
            int4 pair = as_int4((long2)(LOOSE(long, 2 * i), LOOSE(long, 2 * i + 1)));
#ifdef __AVX2__
            __asm__("" : "+v"(pair)); /* Or the halves wait in general registers, which run out. */
#endif
            row->parts[2 * quad + i] = pair;
        }
    } else {
        FOR_EACH (i, 4)
            row->parts[4 * quad + i] = LOOSE(int4, i);
    }
}

/* Keeps the optimiser from merging a shuffle with the loads before it, which it does badly. */
INLINE vint settled(vint value)
{
#if (VX_LANES == 16 && defined(__AVX512F__)) || (VX_LANES == 8 && defined(__AVX2__))
    __asm__("" : "+v"(value));
#endif
    return value;
}

#define EVEN(a, b) settled((vint)((a).even, (b).even))
#define ODD(a, b) settled((vint)((a).odd, (b).odd))

INLINE void unpack_words(const raw_row *row, int count, vint *words)
{
    FOR_EACH (i, 4) {
        if (i >= count)
            break;
        const int4 *parts = row->parts + i * VX_LANES / 4;
#if VX_LANES == 8
        words[i] = settled((vint)(parts[0], parts[1]));
#else
        words[i] = settled((vint)(parts[0], parts[1], parts[2], parts[3]));
#endif
    }
    if (count == 2) {
        const vint even = EVEN(words[0], words[1]);
        words[1] = ODD(words[0], words[1]), words[0] = even;
    } else if (count == 4) {
        const vint even[2] = {EVEN(words[0], words[1]), EVEN(words[2], words[3])};
        const vint odd[2] = {ODD(words[0], words[1]), ODD(words[2], words[3])};
        words[0] = EVEN(even[0], even[1]), words[1] = EVEN(odd[0], odd[1]);
        words[2] = ODD(even[0], even[1]), words[3] = ODD(odd[0], odd[1]);
    }
}

#if VX_LANES == 8
#define ZIP_LOW(a, b) settled(__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11))
#define ZIP_HIGH(a, b) settled(__builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15))
#else
#define ZIP_LOW(a, b)                                                                                        \
    settled(__builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23))
#define ZIP_HIGH(a, b)                                                                                       \
    settled(__builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31))
#endif

/* Turns four words in each lane into records of four words, one for each lane, in memory order. */
INLINE void interleave_words(vint *words)
{
    const vint even[2] = {ZIP_LOW(words[0], words[2]), ZIP_HIGH(words[0], words[2])};
    const vint odd[2] = {ZIP_LOW(words[1], words[3]), ZIP_HIGH(words[1], words[3])};
    FOR_EACH (i, 2)
        words[2 * i] = ZIP_LOW(even[i], odd[i]), words[2 * i + 1] = ZIP_HIGH(even[i], odd[i]);
}
#endif

INLINE void find_offsets(const SPILLED lane_indices *items, int quad, size_t stride, size_t *offsets)
{
    FOR_EACH (i, QUAD)
        offsets[i] = items->at[QUAD * quad + i] * stride;
}

/* Records of `count` (1, 2 or 4) aligned words, which start `stride` bytes apart. */
INLINE void fetch_records(__global const void *records, const SPILLED lane_indices *record, int stride,
                          int count, raw_row *row)
{
    FOR_EACH (quad, VX_LANES / QUAD) {
        size_t offsets[QUAD];
        find_offsets(record, quad, stride, offsets);
        fetch_quad(row, count, quad, records, offsets);
    }
}

INLINE void gather_words(__global const void *records, vuint index, int stride, int count, vint *words)
{
    raw_row row;
    SPILL(record, index);
    fetch_records(records, &record, stride, count, &row);
    unpack_words(&row, count, words);
}

INLINE vfloat gather_float(__global const float *items, vuint index)
{
    vint word;
    gather_words(items, index, sizeof(float), 1, &word);
    return as_vfloat(word);
}

OUTLINE void gather_float4(__global const float *rows, vuint index, vfloat *columns)
{
    vint words[4];
    gather_words(rows, index, sizeof(float4), 4, words);
    FOR_EACH (i, 4)
        columns[i] = as_vfloat(words[i]);
}

/* These may touch the bytes that follow the last item. */
INLINE vint fetch_byte(__global const uchar *items, const SPILLED lane_indices *index)
{
#if VX_LANES == 1
    return items[index->lanes];
#else
    raw_row row;
    vint word;
    fetch_records(items, index, 1, 1, &row);
    unpack_words(&row, 1, &word);
    return word & 0xFF;
#endif
}

INLINE vint gather_byte(__global const uchar *items, vuint index)
{
    SPILL(item, index);
    return fetch_byte(items, &item);
}

INLINE vint gather_short(__global const ushort *items, vuint index)
{
#if VX_LANES == 1
    return items[index];
#else
    vint word;
    gather_words(items, index, 2, 1, &word);
    return word & 0xFFFF;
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

/* Lane i gets lane order[i] of `values`. */
INLINE vfloat permute(vfloat values, vint order)
{
#if VX_LANES == 1
    return values;
#elif VX_LANES == 16 && defined(__AVX512F__)
    return __builtin_ia32_permvarsf512(values, order);
#elif VX_LANES == 8 && defined(__AVX2__)
    return __builtin_ia32_permvarsf256(values, order);
#else
    return shuffle(values, as_vuint(order));
#endif
}

/* The numbers of the lanes whose bit is set, in the lowest lanes. */
INLINE vint lanes_in(uint bits)
{
#if VX_LANES == 16 && defined(__AVX512F__)
    return __builtin_ia32_compresssi512_mask(LANE_INDEX, (vint)0, bits);
#else
    int numbers[VX_LANES + 1] = {0}, count = 0;
    FOR_EACH (lane, VX_LANES) {
        numbers[count] = lane;
        count += bits >> lane & 1;
    }
    return load_lanes(numbers);
#endif
}
