#include "cl/program.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

VX_DECLARE_SOURCE(probe);

enum { MAX_OPTIONS = 1024 };

typedef struct cached_kernel {
    vx_kernel kernel;
    struct cached_kernel *next;
} cached_kernel;

/* The lists only grow. Adding takes both of the device's locks, so either is enough to read them. */
typedef struct vx_cached_program {
    const char *source;
    char options[MAX_OPTIONS];
    cl_program program;
    cached_kernel *kernels;
    struct vx_cached_program *next;
} cached_program;

char *vx_program_log(const vx_device *device, cl_program program)
{
    const vx_cl *cl = device->cl;
    size_t bytes = 0;
    if (cl->GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes) != CL_SUCCESS)
        return NULL;
    char *log = calloc(bytes + 1, 1);
    if (log && bytes)
        (void)cl->GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    return log;
}

/* CPU devices of one PoCL share the code of equal builds, and it miscounts that code's users and aborts when
 * they run at once with launches of unlike sizes. An option that differs keeps their builds apart. */
static unsigned earlier_twins(const vx_device *device)
{
    unsigned count = 0;
    for (unsigned i = 0; i < device->index && device->info.kind == VX_CPU; i++)
        count += vx_device_at(i)->platform == device->platform;
    return count;
}

vx_status vx_program_build_locked(vx_device *device, const char *const *texts, unsigned count,
                                  const char *options, cl_program *program, vx_error *error)
{
    cl_int code = CL_SUCCESS;
    cl_program built =
        device->cl->CreateProgramWithSource(device->context, count, (const char **)texts, NULL, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateProgramWithSource", error));

    const size_t room = strlen(options) + 32;
    char *own_options = vx_allocate(room, 1, error);
    if (!own_options) {
        vx_program_release(device, built);
        return VX_ERROR_MEMORY;
    }
    (void)snprintf(own_options, room, "-DVX_TWIN=%u %s", earlier_twins(device), options);
    code = device->cl->BuildProgram(built, 1, &device->id, own_options, NULL, NULL);
    free(own_options);
    if (code == CL_SUCCESS) {
        *program = built;
        return VX_OK;
    }
    free(error->log);
    error->log = vx_program_log(device, built);
    vx_program_release(device, built);
    if (code == CL_INVALID_BUILD_OPTIONS)
        return VX_FAIL(error, VX_ERROR_BUILD, "%s rejected the build options \"%s\"", device->info.name,
                       options);
    if (code == CL_BUILD_PROGRAM_FAILURE)
        return VX_FAIL(error, VX_ERROR_BUILD, "the OpenCL program did not compile on %s", device->info.name);
    return vx_cl_check(device, code, "clBuildProgram", error);
}

vx_status vx_program_build(vx_device *device, const char *const *texts, unsigned count, const char *options,
                           cl_program *program, vx_error *error)
{
    *program = NULL;
    VX_CHECK(vx_device_open(device, error));
    vx_lock(&device->build_lock);
    const vx_status status = vx_program_build_locked(device, texts, count, options, program, error);
    vx_unlock(&device->build_lock);
    return status;
}

void vx_program_release(const vx_device *device, cl_program program)
{
    if (program && !vx_devices_forked())
        (void)device->cl->ReleaseProgram(program);
}

vx_status vx_kernel_create(vx_device *device, cl_program program, const char *name, vx_kernel *kernel,
                           vx_error *error)
{
    *kernel = (vx_kernel){.device = device};
    VX_CHECK(vx_device_open(device, error));
    cl_int code = CL_SUCCESS;
    kernel->handle = device->cl->CreateKernel(program, name, &code);
    VX_CHECK(vx_cl_check(device, code, "clCreateKernel", error));
    (void)snprintf(kernel->name, sizeof kernel->name, "%s", name);

    const struct {
        cl_uint what;
        size_t bytes;
        void *value;
    } queries[] = {
        {CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &kernel->max_group_size},
        {CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(size_t), &kernel->preferred_multiple},
        {CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong), &kernel->local_memory},
    };
    for (size_t i = 0; i < VX_LEN(queries) && code == CL_SUCCESS; i++)
        code = device->cl->GetKernelWorkGroupInfo(kernel->handle, device->id, queries[i].what,
                                                  queries[i].bytes, queries[i].value, NULL);
    if (code != CL_SUCCESS)
        vx_kernel_release(kernel);
    return vx_cl_check(device, code, "clGetKernelWorkGroupInfo", error);
}

void vx_kernel_release(vx_kernel *kernel)
{
    if (kernel->handle && !vx_devices_forked())
        (void)kernel->device->cl->ReleaseKernel(kernel->handle);
    kernel->handle = NULL;
}

static cached_program *find_program(const vx_device *device, const char *source, const char *options)
{
    cached_program *entry = device->programs;
    while (entry && (entry->source != source || strcmp(entry->options, options) != 0))
        entry = entry->next;
    return entry;
}

static const vx_kernel *find_kernel(const cached_program *program, const char *name)
{
    for (const cached_kernel *entry = program ? program->kernels : NULL; entry; entry = entry->next)
        if (strcmp(entry->kernel.name, name) == 0)
            return &entry->kernel;
    return NULL;
}

static vx_status add_program(vx_device *device, const char *source, const char *options, vx_error *error)
{
    if (strlen(options) >= MAX_OPTIONS)
        return VX_FAIL(error, VX_ERROR_VALUE, "build options are limited to %d characters", MAX_OPTIONS - 1);
    cached_program *entry = vx_allocate(1, sizeof *entry, error);
    if (!entry)
        return VX_ERROR_MEMORY;
    entry->source = source;
    (void)snprintf(entry->options, sizeof entry->options, "%s", options);

    /* PoCL prints warnings to stderr, and wide vectors draw harmless ones about the calling convention. */
    char all_options[MAX_OPTIONS + 64];
    (void)snprintf(all_options, sizeof all_options, "-cl-std=CL1.2 -w %s", options);
    const vx_status status = vx_program_build_locked(device, &source, 1, all_options, &entry->program, error);
    if (status != VX_OK) {
        free(entry);
        return status;
    }
    vx_lock(&device->lock);
    entry->next = device->programs;
    device->programs = entry;
    vx_unlock(&device->lock);
    return VX_OK;
}

static vx_status add_kernel(vx_device *device, const char *source, const char *options, const char *name,
                            vx_error *error)
{
    if (!find_program(device, source, options))
        VX_CHECK(add_program(device, source, options, error));
    cached_program *program = find_program(device, source, options);
    if (!program || find_kernel(program, name))
        return VX_OK;

    cached_kernel *entry = vx_allocate(1, sizeof *entry, error);
    if (!entry)
        return VX_ERROR_MEMORY;
    const vx_status status = vx_kernel_create(device, program->program, name, &entry->kernel, error);
    if (status != VX_OK) {
        free(entry);
        return status;
    }
    vx_lock(&device->lock);
    entry->next = program->kernels;
    program->kernels = entry;
    vx_unlock(&device->lock);
    return VX_OK;
}

vx_status vx_kernel_get(vx_device *device, const char *source, const char *options, const char *name,
                        const vx_kernel **kernel, vx_error *error)
{
    options = options ? options : "";
    VX_CHECK(vx_device_open(device, error));
    vx_lock(&device->lock);
    *kernel = find_kernel(find_program(device, source, options), name);
    vx_unlock(&device->lock);
    if (*kernel)
        return VX_OK;
    error->needed_build = true;
    if (error->refuses_builds)
        return VX_FAIL(error, VX_ERROR_BUILD, "%s has not compiled %s yet", device->info.name, name);

    vx_lock(&device->build_lock);
    const vx_status status = add_kernel(device, source, options, name, error);
    *kernel = find_kernel(find_program(device, source, options), name);
    vx_unlock(&device->build_lock);
    return status;
}

vx_status vx_device_probe(vx_device *device, vx_error *error)
{
    const vx_kernel *kernel = NULL;
    return vx_kernel_get(device, vx_source_probe, NULL, "probe", &kernel, error);
}
