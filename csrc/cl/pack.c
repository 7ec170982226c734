#include "cl/pack.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <string.h>

/* Each run is copied for a block of items in turn, so the block should stay in the first-level cache. */
enum { BLOCK_BYTES = 8192 };

vx_strided vx_strided_items(const void *data, size_t item_bytes, const vx_run *runs, size_t run_count)
{
    return (vx_strided){.data = (char *)data,
                        .count = 1,
                        .item_bytes = item_bytes,
                        .axes = 1,
                        .shape = {1},
                        .run_count = run_count,
                        .runs = runs};
}

vx_strided vx_strided_rows(const void *data, size_t scalar_bytes, bool swapped, size_t columns,
                           ptrdiff_t column_stride, size_t device_columns)
{
    const int64_t bytes = (int64_t)scalar_bytes;
    const bool adjacent = column_stride == bytes;
    vx_strided array = vx_strided_items(data, device_columns * scalar_bytes, NULL, adjacent ? 1 : columns);
    for (int64_t i = 0; i < (int64_t)array.run_count; i++)
        array.columns[i] =
            (vx_run){i * column_stride, i * bytes, bytes, adjacent ? (int64_t)columns : 1, swapped};
    return array;
}

bool vx_strided_add_axis(vx_strided *array, size_t length, ptrdiff_t stride)
{
    unsigned last = array->axes - 1;
    array->count = vx_times(array->count, length);
    if (length <= 1)
        return true;
    if (array->shape[last] != 1 && array->strides[last] != (ptrdiff_t)length * stride) {
        if (array->axes == VX_MAX_AXES)
            return false;
        last = array->axes++;
        array->shape[last] = 1;
    }
    array->shape[last] *= length;
    array->strides[last] = stride;
    return true;
}

static const vx_run *runs_of(const vx_strided *array)
{
    return array->runs ? array->runs : array->columns;
}

static bool has_padding(const vx_strided *array)
{
    int64_t filled = 0;
    for (size_t i = 0; i < array->run_count; i++)
        filled += runs_of(array)[i].scalar_bytes * runs_of(array)[i].count;
    return (size_t)filled != array->item_bytes;
}

bool vx_strided_is_packed(const vx_strided *array, size_t alignment)
{
    const vx_run *run = runs_of(array);
    const bool dense =
        array->count <= 1 || (array->axes == 1 && array->strides[0] == (ptrdiff_t)array->item_bytes);
    return dense && array->run_count == 1 && run->host_offset == 0 && !run->swapped && !has_padding(array) &&
           (uintptr_t)array->data % alignment == 0;
}

typedef struct {
    char *data;
    ptrdiff_t stride;
} side;

static inline void copy_fixed(side to, side from, size_t items, size_t bytes)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)items; i++)
        memcpy(to.data + i * to.stride, from.data + i * from.stride, bytes);
}

static inline void reverse_fixed(side to, side from, size_t items, size_t scalars, size_t bytes)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)items; i++)
        for (size_t start = 0; start < scalars * bytes; start += bytes) {
            char scalar[sizeof(uint64_t)], reversed[sizeof scalar];
            memcpy(scalar, from.data + i * from.stride + start, bytes);
            for (size_t byte = 0; byte < bytes; byte++)
                reversed[byte] = scalar[bytes - 1 - byte];
            memcpy(to.data + i * to.stride + start, reversed, bytes);
        }
}

/* The common sizes are spelled out, so that the compiler turns each copy into a move or two. */
static void copy_run(side to, side from, size_t items, const vx_run *run)
{
    const size_t scalars = (size_t)run->count, bytes = scalars * (size_t)run->scalar_bytes;
    if (run->swapped && run->scalar_bytes == 2)
        reverse_fixed(to, from, items, scalars, 2);
    else if (run->swapped && run->scalar_bytes == 4)
        reverse_fixed(to, from, items, scalars, 4);
    else if (run->swapped && run->scalar_bytes == 8)
        reverse_fixed(to, from, items, scalars, 8);
    else if (to.stride == (ptrdiff_t)bytes && from.stride == to.stride)
        memcpy(to.data, from.data, items * bytes);
    else if (bytes == 4)
        copy_fixed(to, from, items, 4);
    else if (bytes == 8)
        copy_fixed(to, from, items, 8);
    else if (bytes == 12)
        copy_fixed(to, from, items, 12);
    else if (bytes == 24)
        copy_fixed(to, from, items, 24);
    else
        copy_fixed(to, from, items, bytes);
}

static char *locate(const vx_strided *array, size_t item)
{
    char *place = array->data;
    for (unsigned axis = array->axes; axis-- > 0; item /= array->shape[axis])
        place += (ptrdiff_t)(item % array->shape[axis]) * array->strides[axis];
    return place;
}

static void convert(const vx_strided *array, size_t first, size_t count, char *packed, bool to_device)
{
    const size_t row_length = array->shape[array->axes - 1];
    const size_t block = VX_MAX(BLOCK_BYTES / array->item_bytes, 1);
    const bool clear = to_device && has_padding(array);
    for (size_t item = first, end = first + count; item < end;) {
        const size_t items = VX_MIN(VX_MIN(block, end - item), row_length - item % row_length);
        char *start = locate(array, item);
        if (clear)
            memset(packed, 0, items * array->item_bytes);
        for (size_t i = 0; i < array->run_count; i++) {
            const vx_run *run = &runs_of(array)[i];
            const side host = {start + run->host_offset, array->strides[array->axes - 1]};
            const side device = {packed + run->device_offset, (ptrdiff_t)array->item_bytes};
            copy_run(to_device ? device : host, to_device ? host : device, items, run);
        }
        item += items;
        packed += items * array->item_bytes;
    }
}

void vx_pack(const vx_strided *array, size_t first, size_t count, void *packed)
{
    convert(array, first, count, packed, true);
}

typedef struct {
    const vx_strided *array;
    size_t first;
    bool to_device;
} window;

static void convert_window(void *context, size_t first, size_t count, void *packed)
{
    const window *part = context;
    convert(part->array, part->first + first, count, packed, part->to_device);
}

vx_status vx_strided_write(const vx_strided *array, size_t first, size_t count, const vx_buffer *buffer,
                           vx_error *error)
{
    const size_t bytes = array->item_bytes;
    if (vx_strided_is_packed(array, 1))
        return vx_buffer_write(buffer, 0, array->data + first * bytes, count * bytes, error);
    window part = {array, first, true};
    return vx_buffer_write_items(buffer, 0, &(vx_converter){convert_window, &part, count, bytes}, error);
}

vx_status vx_strided_read(const vx_strided *array, size_t first, size_t count, const vx_buffer *buffer,
                          vx_error *error)
{
    const size_t bytes = array->item_bytes;
    if (vx_strided_is_packed(array, 1))
        return vx_buffer_read(buffer, 0, array->data + first * bytes, count * bytes, error);
    window part = {array, first, false};
    return vx_buffer_read_items(buffer, 0, &(vx_converter){convert_window, &part, count, bytes}, error);
}

vx_status vx_strided_input(vx_device *device, const vx_strided *array, size_t first, size_t count,
                           vx_buffer *buffer, vx_error *error)
{
    const size_t bytes = vx_times(count, array->item_bytes);
    if (array->run_count == 1 && vx_strided_is_packed(array, (size_t)runs_of(array)->scalar_bytes))
        return vx_buffer_input(device, array->data + first * array->item_bytes, bytes, buffer, error);
    VX_CHECK(vx_buffer_create(device, bytes, buffer, error));
    const vx_status status = vx_strided_write(array, first, count, buffer, error);
    if (status != VX_OK)
        vx_buffer_release(buffer);
    return status;
}
