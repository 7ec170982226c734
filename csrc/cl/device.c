#include "cl/device.h"

#include "base/memory.h"
#include "cl/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Drivers load once in a process, so their list is global. */
static struct {
    vx_mutex lock;
    long process; /* The one that loaded the drivers, or 0. */
    vx_drivers drivers;
    vx_device devices[VX_MAX_DEVICES];
    unsigned count;
} found = {.lock = VX_MUTEX_INIT};

static const cl_ulong ALL_DEVICE_TYPES = 0xFFFFFFFF;
static const cl_uint DEVICE_PCI_BUS_INFO_KHR = 0x410F;

/* Leaves `value` as it is, zero, where the driver has no answer. */
static void query(const vx_device *device, cl_uint what, void *value, size_t bytes)
{
    (void)device->cl->GetDeviceInfo(device->id, what, bytes, value, NULL);
}
#define QUERY(device, what, value) query(device, what, &(value), sizeof(value))

static void describe_extensions(vx_device *device)
{
    vx_device_info *info = &device->info;
    char extensions[16384] = "";
    query(device, CL_DEVICE_EXTENSIONS, extensions, sizeof extensions - 1);
    info->has_double = strstr(extensions, "cl_khr_fp64") != NULL;
    info->is_nvidia = strstr(extensions, "cl_nv_compiler_options") != NULL;
    if (strstr(extensions, "cl_khr_pci_bus_info")) {
        cl_uint address[4] = {0};
        QUERY(device, DEVICE_PCI_BUS_INFO_KHR, address);
        (void)snprintf(info->bus_address, sizeof info->bus_address, "%04x:%02x:%02x", address[0] & 0xFFFF,
                       address[1] & 0xFF, address[2] & 0xFF);
    }
}

static void describe(vx_device *device)
{
    vx_device_info *info = &device->info;
    (void)device->cl->GetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof info->platform - 1,
                                      info->platform, NULL);
    query(device, CL_DEVICE_NAME, info->name, sizeof info->name - 1);
    query(device, CL_DEVICE_VENDOR, info->vendor, sizeof info->vendor - 1);
    query(device, CL_DRIVER_VERSION, info->driver, sizeof info->driver - 1);
    QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, info->compute_units);
    QUERY(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, info->clock_mhz);
    QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, info->global_memory);
    QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, info->max_allocation);
    QUERY(device, CL_DEVICE_LOCAL_MEM_SIZE, info->local_memory);
    QUERY(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, info->cache_size);
    QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, info->max_group_size);
    describe_extensions(device);

    cl_ulong type = 0;
    cl_uint vector_width = 0;
    QUERY(device, CL_DEVICE_TYPE, type);
    QUERY(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, vector_width);
    info->kind = type & CL_DEVICE_TYPE_GPU ? VX_GPU : type & CL_DEVICE_TYPE_CPU ? VX_CPU : VX_ACCELERATOR;
    info->lanes = info->kind != VX_CPU ? 1 : vector_width >= 16 ? 16 : 8;
    info->shares_memory = info->kind == VX_CPU;
}

static void add_devices(const vx_platform *platform)
{
    cl_device_id ids[VX_MAX_DEVICES];
    cl_uint count = 0;
    if (platform->cl.GetDeviceIDs(platform->id, ALL_DEVICE_TYPES, VX_MAX_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && found.count < VX_MAX_DEVICES; i++) {
        vx_device *device = &found.devices[found.count];
        *device =
            (vx_device){.index = found.count, .cl = &platform->cl, .platform = platform->id, .id = ids[i]};
        vx_mutex_init(&device->build_lock);
        vx_mutex_init(&device->map_lock);
        vx_mutex_init(&device->lock);
        describe(device);
        found.count++;
    }
}

bool vx_devices_forked(void)
{
    return found.process != 0 && found.process != vx_process_id();
}

static vx_status refuse_fork(vx_error *error)
{
    if (!vx_devices_forked())
        return VX_OK;
    return VX_FAIL(error, VX_ERROR_DEVICE,
                   "this process was forked after its parent used OpenCL, and drivers hang in such a child; "
                   "start workers with spawn, as in multiprocessing.get_context(\"spawn\")");
}

vx_status vx_devices_find(const char *const *libraries, size_t library_count, unsigned *count,
                          const char **notes, vx_error *error)
{
    VX_CHECK(refuse_fork(error));
    vx_lock(&found.lock);
    if (found.process == 0) {
        found.process = vx_process_id();
        for (size_t i = 0; i < library_count; i++)
            vx_drivers_add(&found.drivers, libraries[i]);
        for (unsigned i = 0; i < found.drivers.count; i++)
            add_devices(&found.drivers.platforms[i]);
    }
    *count = found.count;
    *notes = found.drivers.notes;
    vx_unlock(&found.lock);
    return VX_OK;
}

vx_device *vx_device_at(size_t index)
{
    return index < found.count ? &found.devices[index] : NULL;
}

vx_status vx_cl_check(const vx_device *device, cl_int code, const char *call, vx_error *error)
{
    if (code == CL_SUCCESS)
        return VX_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        return VX_FAIL(error, VX_ERROR_MEMORY,
                       "%s ran out of memory on %s, with %llu bytes in use by voxray and a limit of %llu",
                       call, device->info.name, (unsigned long long)device->bytes_in_use,
                       (unsigned long long)device->info.global_memory);
    return VX_FAIL(error, VX_ERROR_DEVICE,
                   "%s failed with OpenCL error %d on %s; update its driver, or choose another device with "
                   "device= or VOXRAY_DEVICE",
                   call, (int)code, device->info.name);
}

static vx_status create_context(vx_device *device, vx_error *error)
{
    const vx_cl *cl = device->cl;
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)device->platform, 0};
    cl_command_queue queues[2] = {NULL, NULL};
    cl_int code = CL_SUCCESS;
    cl_context context = cl->CreateContext(properties, 1, &device->id, NULL, NULL, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateContext", error));
    for (size_t i = 0; i < 2 && code == CL_SUCCESS; i++)
        queues[i] = cl->CreateCommandQueue(context, device->id, 0, &code);
    if (code != CL_SUCCESS) {
        if (queues[0])
            (void)cl->ReleaseCommandQueue(queues[0]);
        (void)cl->ReleaseContext(context);
        return vx_cl_check(device, code, "clCreateCommandQueue", error);
    }
    vx_lock(&device->lock);
    device->context = context;
    device->queue = queues[0];
    device->transfer_queue = queues[1];
    vx_unlock(&device->lock);
    return VX_OK;
}

vx_status vx_device_open(vx_device *device, vx_error *error)
{
    VX_CHECK(refuse_fork(error));
    vx_lock(&device->lock);
    const bool is_open = device->context != NULL;
    vx_unlock(&device->lock);
    if (is_open)
        return VX_OK;

    vx_lock(&device->build_lock);
    const vx_status status = device->context ? VX_OK : create_context(device, error);
    vx_unlock(&device->build_lock);
    return status;
}

vx_status vx_device_flush(vx_device *device, vx_error *error)
{
    VX_CHECK(vx_device_open(device, error));
    return VX_CL(device, error, Flush, device->queue);
}

vx_status vx_device_finish(vx_device *device, vx_error *error)
{
    VX_CHECK(vx_device_open(device, error));
    return VX_CL(device, error, Finish, device->queue);
}

void vx_devices_halt(void)
{
    if (vx_devices_forked())
        return;
    vx_lock(&found.lock);
    for (unsigned i = 0; i < found.count; i++) {
        vx_device *device = &found.devices[i];
        vx_lock(&device->build_lock);
        vx_lock(&device->lock);
        if (device->context)
            (void)device->cl->Finish(device->queue);
    }
}
