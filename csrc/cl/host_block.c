#include "cl/host_block.h"

#include "base/memory.h"
#include "cl/driver.h"

#include <stdlib.h>

/* Pinned memory cannot be swapped out, so each use may hold only this much of it. */
static const size_t POOL_BYTES[] = {[VX_FOR_RESULTS] = 512 * VX_MIB, [VX_FOR_STAGING] = 128 * VX_MIB};
enum { POOL_BLOCKS = 64, BLOCK_UNIT = 65536 };

static void destroy(vx_host_block *block)
{
    const vx_device *device = block->device;
    if (block->pinned) {
        if (block->data && !block->is_lent)
            (void)device->cl->EnqueueUnmapMemObject(device->transfer_queue, block->pinned, block->data, 0,
                                                    NULL, NULL);
        (void)device->cl->Finish(device->transfer_queue);
        (void)device->cl->ReleaseMemObject(block->pinned);
    } else {
        vx_pages_free(block->data, block->capacity);
    }
    free(block);
}

/* cl_nv_create_buffer can make a buffer that stays in host memory. NULL where the driver cannot. */
static cl_mem create_reachable(const vx_device *device, size_t bytes)
{
    typedef cl_mem(VX_CL_CALL * create_buffer)(cl_context, cl_ulong, cl_ulong, size_t, void *, cl_int *);
    const cl_ulong location_host = 1;
    if (!device->info.is_nvidia)
        return NULL;
    const create_buffer create = (create_buffer)vx_as_function(
        device->cl->GetExtensionFunctionAddressForPlatform(device->platform, "clCreateBufferNV"));
    cl_int code = CL_SUCCESS;
    return create ? create(device->context, CL_MEM_READ_WRITE, location_host, bytes, NULL, &code) : NULL;
}

static void *map_block(const vx_host_block *block, cl_command_queue queue, cl_int *code)
{
    return block->device->cl->EnqueueMapBuffer(queue, block->pinned, true, CL_MAP_READ | CL_MAP_WRITE, 0,
                                               block->capacity, 0, NULL, NULL, code);
}

static vx_status allocate(vx_host_block *block, vx_error *error)
{
    const vx_device *device = block->device;
    if (device->info.shares_memory) {
        block->data = vx_pages_allocate(block->capacity, error);
        return block->data ? VX_OK : VX_ERROR_MEMORY;
    }
    cl_int code = CL_SUCCESS;
    block->pinned = block->use == VX_FOR_RESULTS ? create_reachable(device, block->capacity) : NULL;
    block->is_reachable = block->pinned || device->info.kind == VX_CPU;
    if (!block->pinned)
        block->pinned = device->cl->CreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                                 block->capacity, NULL, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateBuffer", error));
    block->data = map_block(block, device->transfer_queue, &code);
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
    while (*link && ((*link)->in_use || (*link)->is_lent || (*link)->use != use ||
                     (*link)->capacity < capacity || (*link)->capacity / 2 > capacity))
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

vx_status vx_host_block_lend(vx_device *device, const void *data, vx_host_block **block, vx_error *error)
{
    vx_lock(&device->lock);
    vx_host_block *found = device->host_blocks;
    while (found && !(found->data == data && found->is_reachable && !found->is_lent))
        found = found->next;
    if (found)
        found->is_lent = true;
    vx_unlock(&device->lock);
    *block = NULL;
    if (!found)
        return VX_OK;
    const vx_status status =
        VX_CL(device, error, EnqueueUnmapMemObject, device->queue, found->pinned, found->data, 0, NULL, NULL);
    if (status == VX_OK)
        *block = found;
    return status;
}

vx_status vx_host_block_recall(vx_host_block *block, vx_error *error)
{
    vx_device *device = block->device;
    cl_int code = CL_SUCCESS;
    const void *data = map_block(block, device->queue, &code);
    VX_CHECK(vx_cl_check(device, code, "clEnqueueMapBuffer", error));
    if (data != block->data)
        return VX_FAIL(error, VX_ERROR_DEVICE, "%s moved a buffer that stays in host memory",
                       device->info.name);
    vx_lock(&device->lock);
    block->is_lent = false;
    vx_unlock(&device->lock);
    return VX_OK;
}
