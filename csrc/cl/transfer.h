/* Moves data between host and device by the fastest route: in place on a CPU, and through pinned
 * memory on several threads for a GPU. Each call is done with the host's memory when it returns. */
#ifndef VX_CL_TRANSFER_H
#define VX_CL_TRANSFER_H

#include "cl/buffer.h"

vx_status vx_buffer_write(const vx_buffer *buffer, size_t offset, const void *from, size_t bytes,
                          vx_error *error);
/* Sees the results of all work queued before it. */
vx_status vx_buffer_read(const vx_buffer *buffer, size_t offset, void *to, size_t bytes, vx_error *error);
/* A new buffer with a copy of `from`. */
vx_status vx_buffer_upload(vx_device *device, const void *from, size_t bytes, vx_buffer *buffer,
                           vx_error *error);

/* Converts on the way, with no whole copy in between: `convert` fills or consumes `count` items, from item
 * `first`, in the device's layout at `items`. It is called from several threads at once. */
typedef struct {
    void (*convert)(void *context, size_t first, size_t count, void *items);
    void *context;
    size_t count, item_bytes;
} vx_converter;

vx_status vx_buffer_write_items(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                                vx_error *error);
vx_status vx_buffer_read_items(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                               vx_error *error);

/* Arrays for the length of one call. A CPU device works on them in place, so they must outlive the buffer,
 * and kernels may assume only the alignment of a scalar (use vloadn and vstoren).
 * An output holds the kernel's results after vx_buffer_collect(); an in-out array is both. */
vx_status vx_buffer_input(vx_device *device, const void *host, size_t bytes, vx_buffer *buffer,
                          vx_error *error);
vx_status vx_buffer_output(vx_device *device, void *host, size_t bytes, vx_buffer *buffer, vx_error *error);
vx_status vx_buffer_in_out(vx_device *device, void *host, size_t bytes, vx_buffer *buffer, vx_error *error);
vx_status vx_buffer_collect(const vx_buffer *buffer, vx_error *error);

#endif
