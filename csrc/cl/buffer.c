#include "cl/buffer.h"

#include "base/memory.h"
#include "cl/host_block.h"

#include <stdlib.h>

typedef struct vx_idle_buffer {
    vx_buffer buffer;
    struct vx_idle_buffer *next; /* Most recently released first. */
} idle_buffer;

enum { MAX_IDLE_BUFFERS = 64, SMALLEST_CAPACITY = 256 };

static uint64_t pool_limit(const vx_device *device)
{
    return VX_MIN(device->info.global_memory / 16, (device->info.shares_memory ? 512 : 2048) * VX_MIB);
}

static void destroy(const vx_buffer *buffer)
{
    const vx_device *device = buffer->device;
    if (buffer->pages || buffer->capacity == 0)
        (void)device->cl->Finish(device->queue); /* The driver keeps only its own memory alive. */
    (void)device->cl->ReleaseMemObject(buffer->memory);
    vx_pages_free(buffer->pages, buffer->capacity);
}

void vx_buffers_limit_idle(vx_device *device, uint64_t limit)
{
    vx_lock(&device->lock);
    idle_buffer **link = &device->idle_buffers;
    uint64_t kept = 0;
    for (int count = 0; *link && count < MAX_IDLE_BUFFERS && kept + (*link)->buffer.capacity <= limit;
         count++) {
        kept += (*link)->buffer.capacity;
        link = &(*link)->next;
    }
    idle_buffer *dropped = *link;
    *link = NULL;
    device->bytes_idle = kept;
    vx_unlock(&device->lock);

    while (dropped) {
        idle_buffer *next = dropped->next;
        destroy(&dropped->buffer);
        free(dropped);
        dropped = next;
    }
}

void vx_buffers_trim(vx_device *device)
{
    if (vx_devices_forked())
        return;
    vx_buffers_limit_idle(device, 0);
    vx_host_blocks_trim(device);
}

static bool take_from_pool(vx_device *device, size_t capacity, vx_buffer *buffer)
{
    vx_lock(&device->lock);
    idle_buffer **link = &device->idle_buffers;
    while (*link &&
           ((*link)->buffer.capacity < capacity || (*link)->buffer.capacity - capacity > capacity / 8))
        link = &(*link)->next;
    idle_buffer *idle = *link;
    if (idle) {
        *link = idle->next;
        *buffer = idle->buffer;
        device->bytes_idle -= buffer->capacity;
    }
    vx_unlock(&device->lock);
    const bool taken = idle != NULL;
    free(idle);
    return taken;
}

/* A GPU's driver allocates at first use. This makes a full device show now, while it can still be helped.
 * clEnqueueMigrateMemObjects would do too, but it crashes NVIDIA's driver when threads share the queue. */
static vx_status commit(vx_buffer *buffer, vx_error *error)
{
    static const uint32_t zero = 0;
    const vx_device *device = buffer->device;
    const cl_int code = device->cl->EnqueueFillBuffer(device->queue, buffer->memory, &zero, sizeof zero, 0,
                                                      sizeof zero, 0, NULL, NULL);
    if (code != CL_SUCCESS) {
        destroy(buffer);
        *buffer = (vx_buffer){0};
    }
    return vx_cl_check(device, code == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : code,
                       "clEnqueueFillBuffer", error);
}

static vx_status allocate(vx_device *device, size_t capacity, vx_buffer *buffer, vx_error *error)
{
    void *pages = NULL;
    if (device->info.shares_memory && capacity >= VX_MIB) {
        pages = vx_pages_allocate(capacity, error);
        if (!pages)
            return VX_ERROR_MEMORY;
    }
    cl_int code = CL_SUCCESS;
    const cl_ulong flags = CL_MEM_READ_WRITE | (pages ? CL_MEM_USE_HOST_PTR : 0);
    cl_mem memory = device->cl->CreateBuffer(device->context, flags, capacity, pages, &code);
    if (code == CL_SUCCESS)
        *buffer = (vx_buffer){.device = device, .memory = memory, .capacity = capacity, .pages = pages};
    else
        vx_pages_free(pages, capacity);
    VX_CHECK(vx_cl_check(device, code, "clCreateBuffer", error));
    return device->info.shares_memory ? VX_OK : commit(buffer, error);
}

static vx_status check_size(vx_device *device, size_t bytes, vx_error *error)
{
    VX_CHECK(vx_device_open(device, error));
    if (bytes <= device->info.max_allocation)
        return VX_OK;
    return VX_FAIL(error, VX_ERROR_MEMORY, "%zu bytes are needed in one piece, and %s allows at most %llu",
                   bytes, device->info.name, (unsigned long long)device->info.max_allocation);
}

vx_status vx_buffer_create(vx_device *device, size_t bytes, vx_buffer *buffer, vx_error *error)
{
    *buffer = (vx_buffer){0};
    VX_CHECK(check_size(device, bytes, error));
    const size_t rounded =
        vx_round_up(VX_MAX(bytes, 1), SMALLEST_CAPACITY); /* OpenCL has no empty buffers. */
    const size_t capacity = (size_t)VX_MIN(rounded, device->info.max_allocation);

    if (!take_from_pool(device, capacity, buffer)) {
        /* Some drivers go past the device's size and swap, so the limit is enforced here. */
        vx_lock(&device->lock);
        const uint64_t in_use = device->bytes_in_use;
        vx_unlock(&device->lock);
        if (in_use + capacity > device->info.global_memory)
            return VX_FAIL(error, VX_ERROR_MEMORY,
                           "%zu more bytes are needed on %s, where %llu of %llu are in use", bytes,
                           device->info.name, (unsigned long long)in_use,
                           (unsigned long long)device->info.global_memory);
        vx_buffers_limit_idle(device, device->info.global_memory - in_use - capacity);
        if (allocate(device, capacity, buffer, error) != VX_OK) {
            if (error->status != VX_ERROR_MEMORY)
                return error->status;
            vx_error_clear(error);
            vx_buffers_trim(device);
            VX_CHECK(allocate(device, capacity, buffer, error));
        }
    }
    buffer->bytes = bytes;
    buffer->result = NULL;
    vx_lock(&device->lock);
    device->bytes_in_use += buffer->capacity;
    vx_unlock(&device->lock);
    return VX_OK;
}

vx_status vx_buffer_borrow(vx_device *device, void *host, size_t bytes, cl_ulong access, vx_buffer *buffer,
                           vx_error *error)
{
    *buffer = (vx_buffer){0};
    VX_CHECK(check_size(device, bytes, error));
    cl_int code = CL_SUCCESS;
    cl_mem memory =
        device->cl->CreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR, bytes, host, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateBuffer", error));
    *buffer = (vx_buffer){.device = device, .memory = memory, .bytes = bytes};
    return VX_OK;
}

void vx_buffer_release(vx_buffer *buffer)
{
    const vx_buffer released = *buffer;
    *buffer = (vx_buffer){0};
    if (!released.memory || vx_devices_forked())
        return;

    vx_device *device = released.device;
    const bool worth_keeping = released.capacity != 0 && released.capacity <= pool_limit(device);
    idle_buffer *idle = worth_keeping ? malloc(sizeof *idle) : NULL;
    vx_lock(&device->lock);
    device->bytes_in_use -= released.capacity;
    if (idle) {
        *idle = (idle_buffer){released, device->idle_buffers};
        device->idle_buffers = idle;
    }
    vx_unlock(&device->lock);
    if (idle)
        vx_buffers_limit_idle(device, pool_limit(device));
    else
        destroy(&released);
}

vx_status vx_buffer_fill(const vx_buffer *buffer, size_t offset, size_t bytes, const void *pattern,
                         size_t pattern_bytes, vx_error *error)
{
    if (bytes == 0)
        return VX_OK;
    vx_device *device = buffer->device;
    VX_CHECK(vx_device_open(device, error));
    return VX_CL(device, error, EnqueueFillBuffer, device->queue, buffer->memory, pattern, pattern_bytes,
                 offset, bytes, 0, NULL, NULL);
}

vx_status vx_buffer_zero(const vx_buffer *buffer, vx_error *error)
{
    /* PoCL fills one pattern at a time, so the widest is the fastest. */
    static const uint64_t zeros[16] = {0};
    size_t pattern_bytes = sizeof zeros;
    while (buffer->bytes % pattern_bytes != 0)
        pattern_bytes /= 2;
    return vx_buffer_fill(buffer, 0, buffer->bytes, zeros, pattern_bytes, error);
}

vx_status vx_buffer_copy(const vx_buffer *to, size_t to_offset, const vx_buffer *from, size_t from_offset,
                         size_t bytes, vx_error *error)
{
    if (bytes == 0)
        return VX_OK;
    vx_device *device = to->device;
    VX_CHECK(vx_device_open(device, error));
    return VX_CL(device, error, EnqueueCopyBuffer, device->queue, from->memory, to->memory, from_offset,
                 to_offset, bytes, 0, NULL, NULL);
}
