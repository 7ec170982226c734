#include "volume/convert.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

/* Leaves room for the differences and products that kernels form. */
#define LARGEST_STORED 1e33F

enum { RUN = 1024, WIDEST_ITEM = 8 };

int vx_stored_type(const vx_coding *coding)
{
    const bool is_integer = coding->kind == 'u' || coding->kind == 'i';
    if (coding->bytes == 1 && (is_integer || coding->kind == 'b'))
        return VX_VOXEL_U8;
    if (!is_integer && coding->kind != 'f')
        return -1;
    if (coding->bytes == 2)
        return is_integer ? VX_VOXEL_U16 : VX_VOXEL_F16;
    return coding->bytes == 4 || coding->bytes == 8 ? VX_VOXEL_F32 : -1;
}

size_t vx_stored_bytes(int type)
{
    return type == VX_VOXEL_U8 ? 1 : type == VX_VOXEL_F32 ? 4 : 2;
}

/* Strides with many factors of two would put a ray's voxels in a few sets of the cache. */
size_t vx_row_pitch(int type, int width)
{
    const size_t pitch = (size_t)width + (size_t)2 * VX_ROW_HALO;
    return pitch * vx_stored_bytes(type) % 256 == 0 ? pitch + 16 / vx_stored_bytes(type) : pitch;
}

size_t vx_slice_rows(int type, int width, int height)
{
    const size_t bytes = vx_row_pitch(type, width) * vx_stored_bytes(type) * (size_t)height;
    return (size_t)height + (height >= 32 && bytes % 512 == 0);
}

#define PACK(bytes)                                                                                          \
    for (size_t i = 0; i < count; i++)                                                                       \
    memcpy(packed + i * (bytes), from + (ptrdiff_t)i * stride, bytes)

#define SWAP(bytes)                                                                                          \
    for (size_t i = 0; i < count; i++)                                                                       \
        for (size_t k = 0; k < (bytes); k++)                                                                 \
    packed[i * (bytes) + k] = from[(ptrdiff_t)i * stride + (ptrdiff_t)((bytes)-1 - k)]

static void pack(const vx_coding *coding, const char *restrict from, ptrdiff_t stride, size_t count,
                 char *restrict packed)
{
    /* Swapped and flipped 16-bit rows are common, and twice as quick from a plain copy. */
    if (coding->bytes == 2 && stride == (coding->swapped ? 2 : -2)) {
        uint16_t items[RUN];
        memcpy(items, stride > 0 ? from : from - 2 * (count - 1), 2 * count);
        for (size_t i = 0; stride > 0 && i < count; i++)
            memcpy(packed + 2 * i, &(uint16_t){(uint16_t)(items[i] << 8 | items[i] >> 8)}, 2);
        for (size_t i = 0; stride < 0 && i < count; i++)
            memcpy(packed + 2 * i, &items[count - 1 - i], 2);
        return;
    }
    /* clang-format off */
    switch (coding->swapped ? -coding->bytes : coding->bytes) {
    case 2: PACK(2); break;
    case 4: PACK(4); break;
    case 8: PACK(8); break;
    case -2: SWAP(2); break;
    case -4: SWAP(4); break;
    case -8: SWAP(8); break;
    default: PACK(1); break;
    }
    /* clang-format on */
}

/* Loads through memcpy, because NumPy's items need not be aligned. */
#define CONVERT(type, statement)                                                                             \
    do {                                                                                                     \
        for (size_t i = 0; i < count; i++) {                                                                 \
            type raw;                                                                                        \
            memcpy(&raw, from + i * sizeof raw, sizeof raw);                                                 \
            statement;                                                                                       \
        }                                                                                                    \
    } while (0)

/* Adding 0 * raw turns an infinity into NaN, and the comparisons keep a NaN. */
static inline float bounded(float value, float zero_or_nan)
{
    value = value > LARGEST_STORED ? LARGEST_STORED : value;
    return (value < -LARGEST_STORED ? -LARGEST_STORED : value) + zero_or_nan;
}

/* Past 2^53 a double has lost an integer's last digits, so the subtraction comes first. With its top bit
 * flipped, a signed integer is ordered as an unsigned one. */
static void narrow_long_integers(const vx_coding *coding, const char *restrict from, size_t count,
                                 float *restrict to)
{
    const double multiply = coding->multiply;
    const uint64_t flip = (uint64_t)(coding->kind == 'i') << 63;
    const uint64_t base = flip ? (uint64_t)(int64_t)VX_CLAMP(coding->subtract, -0x1p63, 0x1p63 - 1024) ^ flip
                               : (uint64_t)VX_CLAMP(coding->subtract, 0, 0x1p64 - 2048);
    CONVERT(uint64_t, raw ^= flip;
            to[i] = (float)((raw < base ? -(double)(base - raw) : (double)(raw - base)) * multiply));
}

static void narrow_to_floats(const vx_coding *coding, const char *restrict from, size_t count,
                             float *restrict to)
{
    const double subtract = coding->subtract, multiply = coding->multiply;
    if (coding->kind == 'f' && coding->bytes == 4 && subtract == 0 && multiply == 1)
        CONVERT(float, to[i] = bounded(raw, raw * 0));
    else if (coding->kind == 'f' && coding->bytes == 4)
        CONVERT(float, to[i] = bounded((float)((raw - subtract) * multiply), raw * 0));
    else if (coding->kind == 'f')
        CONVERT(double, to[i] = bounded((float)((raw - subtract) * multiply), (float)(raw * 0)));
    else if (coding->bytes == 8 && fabs(subtract) >= 0x1p52)
        narrow_long_integers(coding, from, count, to);
    else if (coding->kind == 'i' && coding->bytes == 4)
        CONVERT(int32_t, to[i] = (float)((raw - subtract) * multiply));
    else if (coding->kind == 'i')
        CONVERT(int64_t, to[i] = (float)(((double)raw - subtract) * multiply));
    else if (coding->bytes == 4)
        CONVERT(uint32_t, to[i] = (float)((raw - subtract) * multiply));
    else
        CONVERT(uint64_t, to[i] = (float)(((double)raw - subtract) * multiply));
}

static void convert_packed(const vx_coding *coding, const char *restrict from, size_t count,
                           void *restrict to)
{
    if (coding->bytes > 2) {
        narrow_to_floats(coding, from, count, to);
        return;
    }
    const unsigned sign_bit = coding->bytes == 1 ? 0x80 : 0x8000;
    const unsigned reverse = !coding->negate ? 0 : coding->kind == 'f' ? sign_bit : 2 * sign_bit - 1;
    const unsigned flip = reverse ^ (coding->kind == 'i' ? sign_bit : 0);
    if (coding->kind == 'b')
        CONVERT(uint8_t, ((uint8_t *)to)[i] = (uint8_t)((raw != 0) ^ flip));
    else if (flip == 0)
        memcpy(to, from, count * (size_t)coding->bytes);
    else if (coding->bytes == 1)
        CONVERT(uint8_t, ((uint8_t *)to)[i] = (uint8_t)(raw ^ flip));
    else
        CONVERT(uint16_t, ((uint16_t *)to)[i] = (uint16_t)(raw ^ flip));
}

typedef struct {
    const vx_coding *coding;
    const vx_voxel_view *view;
    size_t width, height, slice_rows, pitch, voxel_bytes;
} row_job;

static void convert_row(const row_job *job, const char *from, char *row)
{
    const size_t bytes = job->voxel_bytes;
    const ptrdiff_t stride = job->view->strides[0];
    char *first = row + VX_ROW_HALO * bytes;
    if (stride == job->coding->bytes && !job->coding->swapped) {
        convert_packed(job->coding, from, job->width, first);
    } else {
        char packed[RUN * WIDEST_ITEM];
        for (size_t x = 0; x < job->width; x += RUN) {
            const size_t count = VX_MIN(RUN, job->width - x);
            pack(job->coding, from + (ptrdiff_t)x * stride, stride, count, packed);
            convert_packed(job->coding, packed, count, first + x * bytes);
        }
    }
    for (size_t i = VX_ROW_HALO * bytes; i-- > 0;)
        row[i] = row[i + bytes];
    for (size_t i = (VX_ROW_HALO + job->width) * bytes; i < job->pitch * bytes; i++)
        row[i] = row[i - bytes];
}

static void convert_rows(void *context, size_t first, size_t count, void *items)
{
    const row_job *job = context;
    const size_t row_bytes = job->pitch * job->voxel_bytes;
    size_t y = first % job->slice_rows, z = first / job->slice_rows;
    for (char *row = items; count > 0; count--, row += row_bytes) {
        if (y < job->height)
            convert_row(job,
                        job->view->data + (ptrdiff_t)y * job->view->strides[1] +
                            (ptrdiff_t)z * job->view->strides[2],
                        row);
        else
            memset(row, 0, row_bytes);
        if (++y == job->slice_rows)
            y = 0, z++;
    }
}

vx_status vx_write_slices(const vx_coding *coding, const vx_voxel_view *view, const vx_brick_shape *shape,
                          int z, int depth, const vx_buffer *voxels, vx_error *error)
{
    int size[2];
    for (int i = 0; i < 2; i++)
        size[i] = shape->last[i] - shape->first[i] + 1;
    row_job job = {coding,
                   view,
                   (size_t)size[0],
                   (size_t)size[1],
                   vx_slice_rows(shape->type, size[0], size[1]),
                   vx_row_pitch(shape->type, size[0]),
                   vx_stored_bytes(shape->type)};
    const vx_converter rows = {convert_rows, &job, job.slice_rows * (size_t)depth,
                               job.pitch * job.voxel_bytes};
    return vx_buffer_write_items(voxels, (size_t)(z - shape->first[2]) * job.slice_rows * rows.item_bytes,
                                 &rows, error);
}
