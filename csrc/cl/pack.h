/* Packs host arrays of any strides and byte order into a device's layout, and back. That layout may be
 * padded: a float3 takes 16 bytes, and a struct has gaps. Padding is zero on the way in and dropped after. */
#ifndef VX_CL_PACK_H
#define VX_CL_PACK_H

#include "cl/buffer.h"

/* Scalars of one item that are adjacent on both sides. Offsets are bytes from the item's start. */
typedef struct {
    int64_t host_offset, device_offset;
    int64_t scalar_bytes, count;
    int64_t swapped; /* Not 0 where the host's byte order is foreign. */
} vx_run;

enum { VX_MAX_AXES = 32, VX_MAX_COLUMNS = 4 };

/* A host array of items, which the device holds in C order. Made by vx_strided_items() or _rows(). */
typedef struct {
    char *data;
    size_t count;      /* Items. */
    size_t item_bytes; /* On the device. */
    unsigned axes;
    size_t shape[VX_MAX_AXES];
    ptrdiff_t strides[VX_MAX_AXES];
    size_t run_count;
    const vx_run *runs; /* The caller's, or NULL for `columns`. */
    vx_run columns[VX_MAX_COLUMNS];
} vx_strided;

/* One item at `data`. The runs must not overlap, and must outlive the result. */
vx_strided vx_strided_items(const void *data, size_t item_bytes, const vx_run *runs, size_t run_count);
/* One row of up to VX_MAX_COLUMNS scalars, which takes `device_columns` there: 3 for vload3, 4 for float3. */
vx_strided vx_strided_rows(const void *data, size_t scalar_bytes, bool swapped, size_t columns,
                           ptrdiff_t column_stride, size_t device_columns);
/* Repeats what is there along a new last axis. False past VX_MAX_AXES axes that cannot be merged. */
bool vx_strided_add_axis(vx_strided *array, size_t length, ptrdiff_t stride);

/* Whether the host's bytes already are the device's, and start at a multiple of `alignment`. */
bool vx_strided_is_packed(const vx_strided *array, size_t alignment);

/* Items [first, first + count) to `packed`, on the calling thread. */
void vx_pack(const vx_strided *array, size_t first, size_t count, void *packed);

/* Items [first, first + count) to and from the start of a buffer, on several threads. */
vx_status vx_strided_write(const vx_strided *array, size_t first, size_t count, const vx_buffer *buffer,
                           vx_error *error);
vx_status vx_strided_read(const vx_strided *array, size_t first, size_t count, const vx_buffer *buffer,
                          vx_error *error);
/* As vx_buffer_input(): in place on a CPU where the array is packed, else a packed copy. */
vx_status vx_strided_input(vx_device *device, const vx_strided *array, size_t first, size_t count,
                           vx_buffer *buffer, vx_error *error);

#endif
