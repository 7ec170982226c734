#include "cl/transfer.h"

#include "base/memory.h"
#include "cl/host_block.h"

#include <stdlib.h>
#include <string.h>

/* One thread copies 2 to 10 GB/s, by how busy the host is, and the bus takes 55. */
enum { MAX_COPY_THREADS = 12, SLOTS_PER_THREAD = 2 };
enum { SMALL_WRITE = 1 << 16, RING_BYTES = 1 << 19, RING_UNIT = 256 };
static const size_t CHUNK_BYTES = VX_MIB;
static const size_t BYTES_PER_THREAD = VX_MIB;

typedef struct {
    const vx_buffer *buffer;
    size_t offset;
    const vx_converter *items;
    bool to_device;
    char *memory; /* The mapped range on a CPU; else SLOTS_PER_THREAD chunks for each thread. */
    size_t chunk_items;
    unsigned threads;
    cl_int codes[MAX_COPY_THREADS];
} transfer;

static void convert_mapped(void *context, unsigned thread)
{
    const transfer *job = context;
    const vx_converter *items = job->items;
    const size_t share = vx_ceil_div(items->count, job->threads);
    const size_t first = thread * share;
    if (first < items->count)
        items->convert(items->context, first, VX_MIN(share, items->count - first),
                       job->memory + first * items->item_bytes);
}

static vx_status transfer_mapped(transfer *job, vx_error *error)
{
    const vx_device *device = job->buffer->device;
    const cl_ulong access = job->to_device ? CL_MAP_WRITE_INVALIDATE_REGION : CL_MAP_READ;
    cl_int code = CL_SUCCESS;
    job->memory =
        device->cl->EnqueueMapBuffer(device->queue, job->buffer->memory, true, access, job->offset,
                                     job->items->count * job->items->item_bytes, 0, NULL, NULL, &code);
    VX_CHECK(vx_cl_check(device, code, "clEnqueueMapBuffer", error));
    vx_run_threads(job->threads, convert_mapped, job);
    return VX_CL(device, error, EnqueueUnmapMemObject, device->queue, job->buffer->memory, job->memory, 0,
                 NULL, NULL);
}

typedef struct {
    char *memory;
    size_t first, count;
    cl_event copied;
} slot;

static cl_int start_copy(const transfer *job, slot *chunk)
{
    const vx_device *device = job->buffer->device;
    const size_t offset = job->offset + chunk->first * job->items->item_bytes;
    const size_t bytes = chunk->count * job->items->item_bytes;
    if (!job->to_device)
        return device->cl->EnqueueReadBuffer(device->queue, job->buffer->memory, false, offset, bytes,
                                             chunk->memory, 0, NULL, &chunk->copied);
    job->items->convert(job->items->context, chunk->first, chunk->count, chunk->memory);
    return device->cl->EnqueueWriteBuffer(device->queue, job->buffer->memory, false, offset, bytes,
                                          chunk->memory, 0, NULL, &chunk->copied);
}

static cl_int finish_copy(const transfer *job, slot *chunk)
{
    if (!chunk->copied)
        return CL_SUCCESS;
    const vx_cl *cl = job->buffer->device->cl;
    const cl_int code = cl->WaitForEvents(1, &chunk->copied);
    (void)cl->ReleaseEvent(chunk->copied);
    chunk->copied = NULL;
    if (code == CL_SUCCESS && !job->to_device)
        job->items->convert(job->items->context, chunk->first, chunk->count, chunk->memory);
    return code;
}

/* The thread converts in one of its slots while the bus moves the other. */
static void stage_chunks(void *context, unsigned thread)
{
    transfer *job = context;
    const vx_device *device = job->buffer->device;
    slot slots[SLOTS_PER_THREAD] = {{0}};
    cl_int code = CL_SUCCESS;
    size_t turn = 0;
    for (size_t first = thread * job->chunk_items; first < job->items->count && code == CL_SUCCESS;
         first += job->threads * job->chunk_items, turn = (turn + 1) % SLOTS_PER_THREAD) {
        code = finish_copy(job, &slots[turn]);
        const size_t place = (turn * job->threads + thread) * job->chunk_items * job->items->item_bytes;
        slots[turn] =
            (slot){job->memory + place, first, VX_MIN(job->chunk_items, job->items->count - first), NULL};
        if (code == CL_SUCCESS)
            code = start_copy(job, &slots[turn]);
        if (code == CL_SUCCESS)
            code = device->cl->Flush(device->queue);
    }
    for (size_t i = 0; i < SLOTS_PER_THREAD; i++) {
        const cl_int finished = finish_copy(job, &slots[(turn + i) % SLOTS_PER_THREAD]);
        code = code == CL_SUCCESS ? finished : code;
    }
    job->codes[thread] = code;
}

static vx_status transfer_staged(transfer *job, vx_error *error)
{
    vx_device *device = job->buffer->device;
    job->chunk_items = VX_MAX(CHUNK_BYTES / job->items->item_bytes, 1);
    const size_t items = VX_MIN(job->chunk_items * job->threads * SLOTS_PER_THREAD, job->items->count);
    vx_host_block *block = NULL;
    VX_CHECK(vx_host_block_take(device, VX_FOR_STAGING, items * job->items->item_bytes, &block, error));
    job->memory = block ? block->data : vx_allocate(items, job->items->item_bytes, error);
    if (!job->memory)
        return VX_ERROR_MEMORY;

    vx_run_threads(job->threads, stage_chunks, job);
    if (block)
        vx_host_block_return(block);
    else
        free(job->memory);
    for (unsigned i = 0; i < job->threads; i++)
        VX_CHECK(vx_cl_check(device, job->codes[i],
                             job->to_device ? "clEnqueueWriteBuffer" : "clEnqueueReadBuffer", error));
    return VX_OK;
}

/* Waiting for a small write would take longer than all else about it. So it is queued from a ring of host
 * memory, and the only wait comes when the ring is used up. The device's `map_lock` guards its ring. */
static vx_status write_small(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                             vx_error *error)
{
    static struct {
        size_t used;
        _Alignas(RING_UNIT) char memory[RING_BYTES];
    } rings[VX_MAX_DEVICES];
    vx_device *device = buffer->device;
    const size_t bytes = items->count * items->item_bytes;
    size_t *used = &rings[device->index].used;
    vx_status status = VX_OK;
    vx_lock(&device->map_lock);
    if (*used + bytes > RING_BYTES) {
        VX_TRY(vx_device_finish(device, error));
        *used = 0;
    }
    char *place = rings[device->index].memory + *used;
    *used += vx_round_up(bytes, RING_UNIT);
    items->convert(items->context, 0, items->count, place);
    status = VX_CL(device, error, EnqueueWriteBuffer, device->queue, buffer->memory, false, offset, bytes,
                   place, 0, NULL, NULL);
done:
    vx_unlock(&device->map_lock);
    return status;
}

static vx_status transfer_items(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                                bool to_device, vx_error *error)
{
    const size_t bytes = vx_times(items->count, items->item_bytes);
    if (bytes == 0)
        return VX_OK;
    VX_CHECK(vx_device_open(buffer->device, error));
    if (to_device && bytes <= SMALL_WRITE)
        return write_small(buffer, offset, items, error);
    transfer job = {.buffer = buffer, .offset = offset, .items = items, .to_device = to_device, .threads = 1};
    if (bytes >= 2 * BYTES_PER_THREAD) {
        const size_t cores = vx_core_count();
        job.threads = (unsigned)VX_MIN(bytes / BYTES_PER_THREAD, VX_MIN(cores, MAX_COPY_THREADS));
    }
    if (!buffer->device->info.shares_memory)
        return transfer_staged(&job, error);
    vx_lock(&buffer->device->map_lock);
    const vx_status status = transfer_mapped(&job, error);
    vx_unlock(&buffer->device->map_lock);
    return status;
}

vx_status vx_buffer_write_items(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                                vx_error *error)
{
    return transfer_items(buffer, offset, items, true, error);
}

vx_status vx_buffer_read_items(const vx_buffer *buffer, size_t offset, const vx_converter *items,
                               vx_error *error)
{
    return transfer_items(buffer, offset, items, false, error);
}

static void copy_in(void *host, size_t first, size_t count, void *items)
{
    memcpy(items, (const char *)host + first, count);
}

static void copy_out(void *host, size_t first, size_t count, void *items)
{
    memcpy((char *)host + first, items, count);
}

/* The driver's own copy is best for little or pinned memory. */
static bool needs_threads(vx_device *device, const void *host, size_t bytes)
{
    return bytes >= 2 * BYTES_PER_THREAD && !vx_host_is_pinned(device, host, bytes);
}

vx_status vx_buffer_write(const vx_buffer *buffer, size_t offset, const void *from, size_t bytes,
                          vx_error *error)
{
    if (bytes == 0)
        return VX_OK;
    vx_device *device = buffer->device;
    VX_CHECK(vx_device_open(device, error));
    if (bytes <= SMALL_WRITE || needs_threads(device, from, bytes))
        return vx_buffer_write_items(buffer, offset, &(vx_converter){copy_in, (void *)from, bytes, 1}, error);
    return VX_CL(device, error, EnqueueWriteBuffer, device->queue, buffer->memory, true, offset, bytes, from,
                 0, NULL, NULL);
}

vx_status vx_buffer_read(const vx_buffer *buffer, size_t offset, void *to, size_t bytes, vx_error *error)
{
    if (bytes == 0)
        return VX_OK;
    vx_device *device = buffer->device;
    VX_CHECK(vx_device_open(device, error));
    /* Reading a borrowed buffer into its own memory only waits (OpenCL 1.2, section 5.2.2). */
    if (buffer->capacity != 0 && needs_threads(device, to, bytes))
        return vx_buffer_read_items(buffer, offset, &(vx_converter){copy_out, to, bytes, 1}, error);
    return VX_CL(device, error, EnqueueReadBuffer, device->queue, buffer->memory, true, offset, bytes, to, 0,
                 NULL, NULL);
}

vx_status vx_buffer_upload(vx_device *device, const void *from, size_t bytes, vx_buffer *buffer,
                           vx_error *error)
{
    VX_CHECK(vx_buffer_create(device, bytes, buffer, error));
    const vx_status status = vx_buffer_write(buffer, 0, from, bytes, error);
    if (status != VX_OK)
        vx_buffer_release(buffer);
    return status;
}

vx_status vx_buffer_input(vx_device *device, const void *host, size_t bytes, vx_buffer *buffer,
                          vx_error *error)
{
    if (device->info.shares_memory && bytes != 0)
        return vx_buffer_borrow(device, (void *)host, bytes, CL_MEM_READ_ONLY, buffer, error);
    return vx_buffer_upload(device, host, bytes, buffer, error);
}

static vx_status bind_result(vx_device *device, void *host, size_t bytes, bool keep_values, vx_buffer *buffer,
                             vx_error *error)
{
    if (device->info.shares_memory && bytes != 0)
        VX_CHECK(vx_buffer_borrow(device, host, bytes, CL_MEM_READ_WRITE, buffer, error));
    else if (keep_values)
        VX_CHECK(vx_buffer_upload(device, host, bytes, buffer, error));
    else
        VX_CHECK(vx_buffer_create(device, bytes, buffer, error));
    buffer->result = host;
    return VX_OK;
}

vx_status vx_buffer_output(vx_device *device, void *host, size_t bytes, vx_buffer *buffer, vx_error *error)
{
    return bind_result(device, host, bytes, false, buffer, error);
}

vx_status vx_buffer_in_out(vx_device *device, void *host, size_t bytes, vx_buffer *buffer, vx_error *error)
{
    return bind_result(device, host, bytes, true, buffer, error);
}

vx_status vx_buffer_collect(const vx_buffer *buffer, vx_error *error)
{
    return vx_buffer_read(buffer, 0, buffer->result, buffer->bytes, error);
}
