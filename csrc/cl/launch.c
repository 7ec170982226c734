#include "cl/launch.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TIMED_LAUNCHES = 16384 };

/* Timing slows every launch, so it has a queue of its own, which stands in for the device's meanwhile. */
typedef struct vx_profile {
    cl_command_queue other_queue;
    bool running;
    size_t count;
    struct {
        cl_event event;
        char name[sizeof((vx_kernel){0}).name];
    } launches[MAX_TIMED_LAUNCHES];
} profile;

static vx_status enqueue(const vx_kernel *kernel, const vx_range *range, cl_uint dimensions,
                         const vx_arg *args, size_t arg_count, vx_error *error)
{
    const vx_device *device = kernel->device;
    for (size_t i = 0; i < arg_count; i++)
        VX_CHECK(
            VX_CL(device, error, SetKernelArg, kernel->handle, (cl_uint)i, args[i].bytes, args[i].value));

    profile *times = device->profile;
    const bool timed = times && times->running && times->count < MAX_TIMED_LAUNCHES;
    VX_CHECK(VX_CL(device, error, EnqueueNDRangeKernel, device->queue, kernel->handle, dimensions, NULL,
                   range->items, range->group[0] ? range->group : NULL, 0, NULL,
                   timed ? &times->launches[times->count].event : NULL));
    if (timed)
        memcpy(times->launches[times->count++].name, kernel->name, sizeof kernel->name);
    return VX_OK;
}

vx_status vx_launch(const vx_kernel *kernel, vx_range range, const vx_arg *args, size_t arg_count,
                    vx_error *error)
{
    cl_uint dimensions = 0;
    for (; dimensions < 3 && range.items[dimensions] != 0; dimensions++)
        if (range.group[dimensions] != 0)
            range.items[dimensions] = vx_round_up(range.items[dimensions], range.group[dimensions]);
    if (dimensions == 0)
        return VX_OK; /* OpenCL 1.2 has no empty launches. */

    vx_device *device = kernel->device;
    VX_CHECK(vx_device_open(device, error));
    vx_lock(&device->lock); /* Setting a kernel's arguments is not thread-safe. */
    const vx_status status = enqueue(kernel, &range, dimensions, args, arg_count, error);
    vx_unlock(&device->lock);
    return status;
}

static vx_status set_running(vx_device *device, bool running, vx_error *error)
{
    VX_CHECK(vx_device_finish(device, error));
    vx_lock(&device->lock);
    profile *times = device->profile;
    if (times && times->running != running) {
        cl_command_queue queue = device->queue;
        device->queue = times->other_queue;
        times->other_queue = queue;
        times->running = running;
    }
    vx_unlock(&device->lock);
    return VX_OK;
}

vx_status vx_profile_start(vx_device *device, vx_error *error)
{
    VX_CHECK(vx_device_open(device, error));
    if (!device->profile) {
        profile *times = vx_allocate(1, sizeof *times, error);
        if (!times)
            return VX_ERROR_MEMORY;
        cl_int code = CL_SUCCESS;
        times->other_queue =
            device->cl->CreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &code);
        if (code != CL_SUCCESS) {
            free(times);
            return vx_cl_check(device, code, "clCreateCommandQueue", error);
        }
        device->profile = times;
    }
    return set_running(device, true, error);
}

vx_status vx_profile_stop(vx_device *device, vx_profile_report report, void *context, vx_error *error)
{
    VX_CHECK(set_running(device, false, error));
    profile *times = device->profile;
    if (!times)
        return VX_OK;
    cl_int code = CL_SUCCESS;
    for (size_t i = 0; i < times->count; i++) {
        cl_ulong nanoseconds[2] = {0, 0};
        for (cl_uint end = 0; end < 2 && code == CL_SUCCESS; end++)
            code =
                device->cl->GetEventProfilingInfo(times->launches[i].event, CL_PROFILING_COMMAND_START + end,
                                                  sizeof(cl_ulong), &nanoseconds[end], NULL);
        (void)device->cl->ReleaseEvent(times->launches[i].event);
        /* Some drivers count from 1970, where a double has lost the nanoseconds: keep the last 39 hours. */
        const cl_ulong start = nanoseconds[0] & (((cl_ulong)1 << 47) - 1);
        report(context, times->launches[i].name, 1e-9 * (double)start,
               1e-9 * (double)(start + nanoseconds[1] - nanoseconds[0]));
    }
    times->count = 0;
    return vx_cl_check(device, code, "clGetEventProfilingInfo", error);
}
