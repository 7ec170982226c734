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

/* NVIDIA's compiler would share parts of the product between addresses, and lose its 64-bit multiply-add. */
INLINE raw_row record_at(__global const void *records, uint index, uint stride)
{
    size_t offset = (size_t)index * stride;
#ifdef VX_NVIDIA
    __asm__("mul.wide.u32 %0, %1, %2;" : "=l"(offset) : "r"(index), "r"(stride));
#endif
    return (raw_row)records + offset;
}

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
/* Each of four vectors has one part for each quad of lanes, so no shuffle has to cross 128 bits. */
#define PART(vector, quad) ((vector) * (VX_LANES / QUAD) + (quad))

/* Four lanes' parts of a row. Whole parts are written at once, or the compiler takes a second longer. */
INLINE void fetch_quad(raw_row *row, int words, int quad, __global const uchar *start, const size_t *offsets)
{
#define LOOSE(type, lane) (*(__global const loose_##type *)(start + offsets[lane]))
    if (words == 1) {
        row->parts[PART(0, quad)] = (int4)(LOOSE(int, 0), LOOSE(int, 1), LOOSE(int, 2), LOOSE(int, 3));
    } else if (words == 2) {
        FOR_EACH (i, 2) {
            int4 pair = as_int4((long2)(LOOSE(long, 2 * i), LOOSE(long, 2 * i + 1)));
#ifdef __AVX2__
            __asm__("" : "+v"(pair)); /* Or the halves wait in general registers, which run out. */
#endif
            row->parts[PART(i, quad)] = pair;
        }
    } else {
        FOR_EACH (i, 4)
            row->parts[PART(i, quad)] = LOOSE(int4, i);
    }
}

/* The same shuffle in each quad: 0 to 3 choose from `a`, and 4 to 7 from `b`. */
#define PICK(quad, i) (4 * (quad) + (i) % 4 + (i) / 4 * VX_LANES)
#define PICK4(quad, i, j, k, l) PICK(quad, i), PICK(quad, j), PICK(quad, k), PICK(quad, l)
#define PICK8(quad, i, j, k, l) PICK4(quad, i, j, k, l), PICK4(quad + 1, i, j, k, l)
#define PICK16(quad, i, j, k, l) PICK8(quad, i, j, k, l), PICK8(quad + 2, i, j, k, l)
#define IN_QUADS(a, b, i, j, k, l) settled(__builtin_shufflevector(a, b, WIDE(PICK)(0, i, j, k, l)))
#define EVEN(a, b) IN_QUADS(a, b, 0, 2, 4, 6)
#define ODD(a, b) IN_QUADS(a, b, 1, 3, 5, 7)

/* Turns records of four words, one in each part, into four words in each lane, or back. */
INLINE void transpose_words(vint *words)
{
    const vint even[2] = {EVEN(words[0], words[1]), EVEN(words[2], words[3])};
    const vint odd[2] = {ODD(words[0], words[1]), ODD(words[2], words[3])};
    words[0] = EVEN(even[0], even[1]), words[1] = EVEN(odd[0], odd[1]);
    words[2] = ODD(even[0], even[1]), words[3] = ODD(odd[0], odd[1]);
}

INLINE void unpack_words(const raw_row *row, int count, vint *words)
{
    FOR_EACH (i, 4) {
        if (i >= count)
            break;
        const int4 *parts = row->parts + PART(i, 0);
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
        transpose_words(words);
    }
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
#if VX_LANES == 1
    *row = record_at(records, record->lanes, stride);
#else
    FOR_EACH (quad, VX_LANES / QUAD) {
        size_t offsets[QUAD];
        find_offsets(record, quad, stride, offsets);
        fetch_quad(row, count, quad, records, offsets);
    }
#endif
}

/* `lead` counts records of `size` bytes. */
INLINE void prefetch_ahead(__global const uchar *record, int lead, size_t size)
{
#if VX_LANES > 1 && defined(__SSE__)
    __builtin_prefetch((const void *)((size_t)record + lead * (long)size), 0, 2);
#endif
}

/* The rows of a cube: at `first`, a `row` further, and both a `slice` further. Strides count records of
 * `size` bytes. */
INLINE void fetch_cube(__global const uchar *records, const SPILLED lane_indices *first, uint row, uint slice,
                       size_t size, int words, const int *lead, raw_row *rows)
{
#if VX_LANES == 1
    rows[0] = record_at(records, first->lanes, size);
    FOR_EACH (i, 3)
        rows[i + 1] = record_at(rows[0], (i != 1) * row + (i != 0) * slice, size);
#else
    const size_t down = row * size, back = slice * size;
    __global const uchar *const starts[4] = {records, records + down, records + back, records + down + back};
    FOR_EACH (quad, VX_LANES / QUAD) {
        size_t offsets[QUAD];
        find_offsets(first, quad, size, offsets);
        FOR_EACH (i, 4) {
            fetch_quad(&rows[i], words, quad, starts[i], offsets);
            if (lead)
                prefetch_ahead(starts[(i + quad) % 4] + offsets[i], *lead, size);
        }
    }
#endif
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
    return settled(*record_at(items, index->lanes, 1));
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
#elif VX_AVX2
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
#elif VX_AVX2
    return __builtin_ia32_permvarsf256(values, order);
#else
    return shuffle(values, as_vuint(order));
#endif
}
