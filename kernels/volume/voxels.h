/* Reads stored voxels as floats. VX_TYPES has a bit for each voxel type that the program may meet.
 * A hole, where the data was NaN or infinite, reads as NaN. */
#include "volume/gather.h"
#include "volume/shared.h"

#define IS_TYPE(type, wanted) (VX_TYPES == 1 << (wanted) || ((VX_TYPES >> (wanted)&1) && (type) == (wanted)))
#define MAY_HAVE_HOLES(type) (IS_TYPE(type, VX_VOXEL_F16) || IS_TYPE(type, VX_VOXEL_F32))

typedef struct {
    __global const uchar *bytes;
    vx_brick_shape shape;
    int lead; /* Voxels from a sample to what is worth prefetching, or 0. */
} brick;

/* Without denormal arithmetic, which devices may flush or run slowly. */
INLINE vfloat from_half(vint bits)
{
    const vint magnitude = bits & 0x7FFF;
    vfloat value =
        magnitude < 0x400 ? to_vfloat(magnitude) * 0x1p-24f : as_vfloat((magnitude << 13) + (112 << 23));
    value = magnitude >= 0x7C00 ? (vfloat)NAN : value;
    return as_vfloat(as_vint(value) | as_vint(as_vuint(bits & 0x8000) << 16));
}

INLINE vfloat from_16_bits(int type, vint bits)
{
    if (IS_TYPE(type, VX_VOXEL_F16))
        return from_half(bits);
    return to_vfloat(bits);
}

/* Runs the statement that follows with `type` as a constant, so that no loop over lanes has to test it. */
#define FOR_STORED_TYPE(type, from)                                                                          \
    FOR_EACH (type, 4)                                                                                       \
        if (IS_TYPE((from)->shape.type, type))

#define VOXEL_BYTES(type) ((type) == VX_VOXEL_U8 ? 1 : (type) == VX_VOXEL_F32 ? 4 : 2)
/* For `count` (1, 2 or 4) neighbours along x. */
#define ROW_WORDS(type, count) ((VOXEL_BYTES(type) * (count) + 3) / 4)

INLINE void decode_row(const raw_row *row, int type, int count, vfloat *values)
{
#if VX_LANES == 1
    FOR_EACH (i, 4)
        if (i < count)
            values[i] = type == VX_VOXEL_U8    ? (*row)[i]
                        : type == VX_VOXEL_F32 ? ((__global const float *)*row)[i]
                        : type == VX_VOXEL_U16 ? ((__global const ushort *)*row)[i]
                                               : vload_half(i, (__global const half *)*row);
    FOR_EACH (i, 4)
        if (type == VX_VOXEL_F16 && i < count)
            values[i] += values[i] * 0.0f; /* Infinity becomes NaN. */
#else
    vint words[4];
    unpack_words(row, ROW_WORDS(type, count), words);
    FOR_EACH (i, 4) {
        if (i >= count)
            break;
        const vuint word = as_vuint(words[i * VOXEL_BYTES(type) / 4]) >> 8 * VOXEL_BYTES(type) * i % 32;
        values[i] = type == VX_VOXEL_U8    ? to_vfloat(as_vint(word & 0xFF))
                    : type == VX_VOXEL_F32 ? as_vfloat(word)
                                           : from_16_bits(type, as_vint(word & 0xFFFF));
    }
#endif
}

#ifdef VX_NVIDIA
#define HAS_TINY_ROWS(type) ((type) == VX_VOXEL_U8 || (type) == VX_VOXEL_U16)
#else
#define HAS_TINY_ROWS(type) false
#endif

INLINE void decode_tiny_row(const raw_row *row, int type, int count, vfloat *values)
{
#if VX_LANES == 1
    FOR_EACH (i, 4)
        if (i < count)
            values[i] =
                as_float(type == VX_VOXEL_U8 ? (uint)(*row)[i] : (uint)((__global const ushort *)*row)[i]);
#endif
}

INLINE void load_row(const brick *from, const SPILLED lane_indices *voxel, int count, vfloat *values)
{
    FOR_STORED_TYPE (type, from) {
        raw_row row;
        fetch_records(from->bytes, voxel, VOXEL_BYTES(type), ROW_WORDS(type, count), &row);
        decode_row(&row, type, count, values);
    }
}

#if VX_LANES == 1
#define RUN_OF(type, bytes, index) ((__global const type *)(bytes))[index]
#else
/* PoCL's vload reads item by item, which its compiler is slow to put together. */
typedef WIDE(uchar) __attribute__((aligned(1))) run_of_uchar;
typedef WIDE(ushort) __attribute__((aligned(2))) run_of_ushort;
typedef WIDE(float) __attribute__((aligned(4))) run_of_float;
#define RUN_OF(type, bytes, index)                                                                           \
    (*(__global const run_of_##type *)((__global const type *)(bytes) + (index)))
#endif

/* VX_LANES neighbours along x, one in each lane. */
INLINE vfloat load_run(__global const uchar *bytes, int type, uint index)
{
    if (IS_TYPE(type, VX_VOXEL_U8))
        return to_vfloat(to_vint(RUN_OF(uchar, bytes, index)));
    if (IS_TYPE(type, VX_VOXEL_F32))
        return RUN_OF(float, bytes, index);
    return from_16_bits(type, to_vint(RUN_OF(ushort, bytes, index)));
}

/* Cell statistics are whole numbers of the voxels' own width, or floats for the floating types. */
enum { LOWEST, HIGHEST, ROUGHNESS };

INLINE vfloat load_statistics(__global const uchar *bytes, int type, uint index)
{
    if (MAY_HAVE_HOLES(type))
        return RUN_OF(float, bytes, index);
    return load_run(bytes, type, index);
}

INLINE vfloat gather_statistic(__global const uchar *bytes, int type, vuint index)
{
    if (MAY_HAVE_HOLES(type))
        return gather_float((__global const float *)bytes, index);
    if (IS_TYPE(type, VX_VOXEL_U8))
        return to_vfloat(gather_byte(bytes, index));
    return to_vfloat(gather_short((__global const ushort *)bytes, index));
}
