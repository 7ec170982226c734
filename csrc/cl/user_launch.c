#include "cl/user_launch.h"

#include "base/memory.h"
#include "cl/transfer.h"

/* A loop that never reads a result would otherwise fill the host's memory with queued launches. */
enum { MAX_UNAWAITED = 1024 };

static size_t array_bytes(const vx_user_arg *arg)
{
    return vx_times(arg->array.count, arg->array.item_bytes);
}

/* Drivers abort, or fail with a bare number, on each of these. */
static vx_status check_limits(const vx_user_kernel *kernel, const vx_user_arg *args, vx_error *error)
{
    const vx_device *device = kernel->kernel.device;
    uint64_t local_bytes = kernel->kernel.local_memory;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const vx_parameter *parameter = &kernel->parameters[i];
        const size_t bytes = args[i].buffer ? args[i].buffer->bytes : array_bytes(&args[i]);
        if (parameter->space == VX_SPACE_LOCAL)
            local_bytes += VX_MIN(args[i].plain.bytes, SIZE_MAX >> 16);
        if (parameter->space == VX_SPACE_CONSTANT && bytes > kernel->max_constant_bytes)
            return VX_FAIL(
                error, VX_ERROR_MEMORY,
                "%s takes %zu bytes, and %s allows %llu in __constant memory; declare it __global const",
                parameter->name, bytes, device->info.name, (unsigned long long)kernel->max_constant_bytes);
        if (args[i].buffer && args[i].buffer->memory && args[i].buffer->device != device)
            return VX_FAIL(error, VX_ERROR_VALUE,
                           "%s must be a Buffer on the program's device, %s, got one on %s", parameter->name,
                           device->info.name, args[i].buffer->device->info.name);
    }
    if (local_bytes > device->info.local_memory)
        return VX_FAIL(error, VX_ERROR_MEMORY, "%s asks for %llu bytes of local memory, and %s has %llu",
                       kernel->kernel.name, (unsigned long long)local_bytes, device->info.name,
                       (unsigned long long)device->info.local_memory);
    return VX_OK;
}

static vx_status stage(vx_device *device, vx_user_arg *arg, vx_error *error)
{
    const size_t bytes = array_bytes(arg);
    if (arg->alignment != 0 && vx_strided_is_packed(&arg->array, arg->alignment))
        return arg->written ? vx_buffer_in_out(device, arg->array.data, bytes, &arg->staged, error)
                            : vx_buffer_input(device, arg->array.data, bytes, &arg->staged, error);
    VX_CHECK(vx_buffer_create(device, bytes, &arg->staged, error));
    return vx_strided_write(&arg->array, 0, arg->array.count, &arg->staged, error);
}

static vx_status enqueue(const vx_user_kernel *kernel, unsigned dimensions, const vx_user_range *range,
                         const vx_user_arg *args, vx_error *error)
{
    const vx_device *device = kernel->kernel.device;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const vx_buffer *buffer = args[i].buffer ? args[i].buffer : &args[i].staged;
        const vx_arg arg = buffer->memory ? (vx_arg)VX_BUFFER(*buffer) : args[i].plain;
        VX_CHECK(VX_CL(device, error, SetKernelArg, kernel->kernel.handle, i, arg.bytes, arg.value));
    }
    const cl_int code =
        device->cl->EnqueueNDRangeKernel(device->queue, kernel->kernel.handle, dimensions, range->offset,
                                         range->items, range->group, 0, NULL, NULL);
    /* NVIDIA understates a kernel's limit, so only the launch can tell that a group is too large for it. */
    const size_t group = range->group[0] * range->group[1] * range->group[2];
    if (code != CL_SUCCESS && group > kernel->kernel.max_group_size)
        return VX_FAIL(error, VX_ERROR_VALUE, "local_size must be at most %zu in all for %s on %s, got %zu",
                       kernel->kernel.max_group_size, kernel->kernel.name, device->info.name, group);
    return vx_cl_check(device, code, "clEnqueueNDRangeKernel", error);
}

vx_status vx_user_launch(vx_user_kernel *kernel, const vx_user_size *size, vx_user_arg *args, vx_error *error)
{
    vx_device *device = kernel->kernel.device;
    VX_CHECK(vx_device_open(device, error));
    VX_CHECK(check_limits(kernel, args, error));
    if (size->size[0] == 0 || size->size[1] == 0 || size->size[2] == 0)
        return VX_OK;
    vx_user_range range;
    VX_CHECK(vx_user_range_choose(kernel, size, &range, error));

    vx_status status;
    bool waits = false;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (args[i].array.item_bytes != 0) {
            VX_TRY(stage(device, &args[i], error));
            waits = true;
        }

    vx_lock(&kernel->lock);
    status = enqueue(kernel, size->dimensions, &range, args, error);
    waits = waits || ++kernel->unawaited == MAX_UNAWAITED;
    kernel->unawaited = waits ? 0 : kernel->unawaited;
    vx_unlock(&kernel->lock);
    VX_TRY(status);

    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (args[i].written && args[i].array.count != 0) {
            VX_TRY(vx_strided_read(&args[i].array, 0, args[i].array.count, &args[i].staged, error));
            waits = false;
        }
    if (waits)
        status = vx_device_finish(device, error);
done:
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        vx_buffer_release(&args[i].staged);
    return status;
}
