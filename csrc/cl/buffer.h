/* Device memory. Released buffers wait in a small pool, so scratch space costs next to nothing. */
#ifndef VX_CL_BUFFER_H
#define VX_CL_BUFFER_H

#include "cl/device.h"

/* A zeroed vx_buffer is empty: it may be released, and reaches a kernel as a null pointer. */
typedef struct {
    vx_device *device;
    cl_mem memory;
    size_t bytes;
    size_t capacity; /* Bytes allocated; 0 while it borrows the caller's memory. */
    void *pages;     /* Our own host memory behind a large buffer on a CPU. */
    void *result;    /* Where vx_buffer_collect() delivers. */
} vx_buffer;

/* The contents are undefined. Zero bytes is allowed. */
vx_status vx_buffer_create(vx_device *device, size_t bytes, vx_buffer *buffer, vx_error *error);
/* Queued work may still use the buffer. Waits for it only where the memory is the caller's. */
void vx_buffer_release(vx_buffer *buffer);

/* Queued, not waited for. `pattern_bytes` is a power of two up to 128 that divides offset and bytes. */
vx_status vx_buffer_fill(const vx_buffer *buffer, size_t offset, size_t bytes, const void *pattern,
                         size_t pattern_bytes, vx_error *error);
vx_status vx_buffer_zero(const vx_buffer *buffer, vx_error *error);
vx_status vx_buffer_copy(const vx_buffer *to, size_t to_offset, const vx_buffer *from, size_t from_offset,
                         size_t bytes, vx_error *error);

/* Kernels work on `host` in place; only for devices with `shares_memory`. Engines use cl/transfer.h. */
vx_status vx_buffer_borrow(vx_device *device, void *host, size_t bytes, cl_ulong access, vx_buffer *buffer,
                           vx_error *error);

/* Gives the pool's memory, and idle host blocks, back to the driver. */
void vx_buffers_trim(vx_device *device);
/* Gives back all of the pool but the most recent `bytes`. */
void vx_buffers_limit_idle(vx_device *device, uint64_t bytes);

#endif
