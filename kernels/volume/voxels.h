/* Reads stored voxels as floats. VX_TYPES has a bit for each voxel type that the program may meet.
 * A hole, where the data was NaN or infinite, reads as NaN. */
#include "volume/gather.h"
#include "volume/shared.h"

#define IS_TYPE(type, wanted) (VX_TYPES == 1 << (wanted) || ((VX_TYPES >> (wanted)&1) && (type) == (wanted)))
#define MAY_HAVE_HOLES(type) (IS_TYPE(type, VX_VOXEL_F16) || IS_TYPE(type, VX_VOXEL_F32))

typedef struct {
    __global const uchar *bytes;
    vx_brick_shape shape;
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

/* `count` (1, 2 or 4) neighbours along x, from voxel `index` + `shift` on. */
INLINE void load_row(const brick *from, vuint index, int shift, int count, vfloat *values)
{
    const int type = from->shape.type;
    if (IS_TYPE(type, VX_VOXEL_U8)) {
        __global const uchar *row = from->bytes + shift;
#if VX_LANES > 1
        const vuint word = as_vuint(gather_word(row, index, 1));
        FOR_EACH (i, count)
            values[i] = to_vfloat(as_vint(word >> 8 * i & 0xFF));
#else
        FOR_EACH (i, count)
            values[i] = row[(size_t)index + i];
#endif
    } else if (IS_TYPE(type, VX_VOXEL_F32)) {
        __global const float *row = (__global const float *)from->bytes + shift;
#if VX_LANES > 1
        vint words[4];
        if (count == 1)
            words[0] = gather_word((__global const uchar *)row, index, 4);
        else if (count == 2)
            gather_2_words((__global const uchar *)row, index, 4, words);
        else
            gather_4_words((__global const uchar *)row, index, 4, words);
        FOR_EACH (i, count)
            values[i] = as_vfloat(words[i]);
#else
        FOR_EACH (i, count)
            values[i] = row[(size_t)index + i];
#endif
    } else {
        __global const ushort *row = (__global const ushort *)from->bytes + shift;
#if VX_LANES > 1
        vint words[2];
        if (count <= 2)
            words[0] = gather_word((__global const uchar *)row, index, 2);
        else
            gather_2_words((__global const uchar *)row, index, 2, words);
        FOR_EACH (i, count)
            values[i] = from_16_bits(type, as_vint(as_vuint(words[i / 2]) >> 16 * (i % 2) & 0xFFFF));
#else
        FOR_EACH (i, count)
            values[i] = from_16_bits(type, row[(size_t)index + i]);
#endif
    }
}

/* VX_LANES neighbours along x, one in each lane. */
INLINE vfloat load_run(__global const uchar *bytes, int type, uint index)
{
    if (IS_TYPE(type, VX_VOXEL_U8))
        return to_vfloat(to_vint(load_lanes(bytes + index)));
    if (IS_TYPE(type, VX_VOXEL_F32))
        return load_lanes((__global const float *)bytes + index);
    return from_16_bits(type, to_vint(load_lanes((__global const ushort *)bytes + index)));
}

/* Cell statistics are whole numbers of the voxels' own width, or floats for the floating types. */
#define STATISTIC_TYPE(type) (MAY_HAVE_HOLES(type) ? VX_VOXEL_F32 : (type))
enum { LOWEST, HIGHEST, ROUGHNESS };

INLINE vfloat load_statistics(__global const uchar *bytes, int type, uint index)
{
    if (MAY_HAVE_HOLES(type))
        return load_lanes((__global const float *)bytes + index);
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
