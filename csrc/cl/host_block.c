#include "cl/host_block.h"

#include "base/memory.h"

#include <stdlib.h>

/* Pinned memory cannot be swapped out, so each use may hold only this much of it. */
static const size_t POOL_BYTES[] = {[VX_FOR_RESULTS] = 512 * VX_MIB, [VX_FOR_STAGING] = 128 * VX_MIB};
enum { POOL_BLOCKS = 64, BLOCK_UNIT = 65536 };

static void destroy(vx_host_block *block)
{
    const vx_device *device = block->device;
    if (block->pinned) {
        if (block->data)
            (void)device->cl->EnqueueUnmapMemObject(device->transfer_queue, block->pinned, block->data, 0,
                                                    NULL, NULL);
        (void)device->cl->Finish(device->transfer_queue);
        (void)device->cl->ReleaseMemObject(block->pinned);
    } else {
        vx_pages_free(block->data, block->capacity);
    }
    free(block);
}

static vx_status allocate(vx_host_block *block, vx_error *error)
{
    const vx_device *device = block->device;
    if (device->info.shares_memory) {
        block->data = vx_pages_allocate(block->capacity, error);
        return block->data ? VX_OK : VX_ERROR_MEMORY;
    }
    cl_int code = CL_SUCCESS;
    block->pinned = device->cl->CreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                             block->capacity, NULL, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateBuffer", error));
    block->data =
        device->cl->EnqueueMapBuffer(device->transfer_queue, block->pinned, true, CL_MAP_READ | CL_MAP_WRITE,
                                     0, block->capacity, 0, NULL, NULL, &code);
    return vx_cl_check(device, code, "clEnqueueMapBuffer", error);
}

static vx_host_block *unlink_block(vx_host_block **link)
{
    vx_host_block *block = *link;
    *link = block->next;
    return block;
}

static void push_in_use(vx_host_block *block)
{
    block->in_use = true;
    block->next = block->device->host_blocks;
    block->device->host_blocks = block;
}

static vx_host_block *reuse(vx_device *device, vx_host_use use, size_t capacity)
{
    vx_lock(&device->lock);
    vx_host_block **link = &device->host_blocks;
    while (*link && ((*link)->in_use || (*link)->use != use || (*link)->capacity < capacity ||
                     (*link)->capacity / 2 > capacity))
        link = &(*link)->next;
    vx_host_block *block = *link ? unlink_block(link) : NULL;
    if (block)
        push_in_use(block);
    vx_unlock(&device->lock);
    return block;
}

/* Drops idle blocks, oldest first, until one more of `capacity` bytes fits the pool. */
static bool make_room(vx_device *device, vx_host_use use, size_t capacity)
{
    for (;;) {
        size_t bytes = capacity, count = 1;
        vx_host_block **oldest_idle = NULL;
        vx_lock(&device->lock);
        for (vx_host_block **link = &device->host_blocks; *link; link = &(*link)->next) {
            if ((*link)->use != use)
                continue;
            bytes += (*link)->capacity;
            count++;
            if (!(*link)->in_use)
                oldest_idle = link;
        }
        const bool fits = bytes <= POOL_BYTES[use] && count <= POOL_BLOCKS;
        vx_host_block *dropped = !fits && oldest_idle ? unlink_block(oldest_idle) : NULL;
        vx_unlock(&device->lock);
        if (!dropped)
            return fits;
        destroy(dropped);
    }
}

void vx_host_blocks_trim(vx_device *device)
{
    (void)make_room(device, VX_FOR_RESULTS, POOL_BYTES[VX_FOR_RESULTS]);
    (void)make_room(device, VX_FOR_STAGING, POOL_BYTES[VX_FOR_STAGING]);
}

vx_status vx_host_block_take(vx_device *device, vx_host_use use, size_t bytes, vx_host_block **block,
                             vx_error *error)
{
    *block = NULL;
    VX_CHECK(vx_device_open(device, error));
    const size_t capacity = vx_round_up(VX_MAX(bytes, 1), BLOCK_UNIT);
    if (capacity > VX_MIN(POOL_BYTES[use], device->info.max_allocation))
        return VX_OK;
    *block = reuse(device, use, capacity);
    if (*block || !make_room(device, use, capacity))
        return VX_OK;

    vx_host_block *fresh = vx_allocate(1, sizeof *fresh, error);
    if (!fresh)
        return VX_ERROR_MEMORY;
    *fresh = (vx_host_block){.capacity = capacity, .device = device, .use = use};
    const vx_status status = allocate(fresh, error);
    if (status != VX_OK) {
        destroy(fresh);
        if (status != VX_ERROR_MEMORY)
            return status;
        vx_error_clear(error);
        vx_host_blocks_trim(device);
        return VX_OK;
    }
    vx_lock(&device->lock);
    push_in_use(fresh);
    vx_unlock(&device->lock);
    *block = fresh;
    return VX_OK;
}

void vx_host_block_return(vx_host_block *block)
{
    if (!block || vx_devices_forked())
        return;
    vx_device *device = block->device;
    vx_lock(&device->lock);
    block->in_use = false;
    vx_unlock(&device->lock);
}

bool vx_host_is_pinned(vx_device *device, const void *data, size_t bytes)
{
    bool pinned = false;
    vx_lock(&device->lock);
    for (const vx_host_block *block = device->host_blocks; block && !pinned; block = block->next) {
        const uintptr_t offset = (uintptr_t)data - (uintptr_t)block->data;
        pinned = block->pinned && offset < block->capacity && bytes <= block->capacity - offset;
    }
    vx_unlock(&device->lock);
    return pinned;
}
