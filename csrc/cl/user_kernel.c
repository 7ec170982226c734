#include "cl/user_kernel.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DIMENSIONS = 32 }; /* A device may list more than the three that can be used. */

vx_status vx_program_kernel_names(vx_device *device, cl_program program, char **names, vx_error *error)
{
    size_t count = 0, bytes = 0;
    *names = NULL;
    VX_CHECK(
        VX_CL(device, error, GetProgramInfo, program, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL));
    if (count) /* NVIDIA's driver crashes when asked for the names of no kernels. */
        VX_CHECK(VX_CL(device, error, GetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &bytes));
    *names = vx_allocate(bytes + 1, 1, error);
    if (!*names)
        return VX_ERROR_MEMORY;
    if (!count)
        return VX_OK;
    return VX_CL(device, error, GetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES, bytes + 1, *names, NULL);
}

static vx_status describe_parameter(const vx_kernel *kernel, cl_uint index, vx_parameter *parameter,
                                    vx_error *error)
{
    cl_uint space = 0;
    cl_ulong qualifiers = 0;
    const struct {
        cl_uint what;
        size_t bytes;
        void *value;
    } queries[] = {
        {CL_KERNEL_ARG_NAME, sizeof parameter->name - 1, parameter->name},
        {CL_KERNEL_ARG_TYPE_NAME, sizeof parameter->type - 1, parameter->type},
        {CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space},
        {CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers},
    };
    for (size_t i = 0; i < VX_LEN(queries); i++)
        VX_CHECK(VX_CL(kernel->device, error, GetKernelArgInfo, kernel->handle, index, queries[i].what,
                       queries[i].bytes, queries[i].value, NULL));
    parameter->space = space == CL_KERNEL_ARG_ADDRESS_GLOBAL     ? VX_SPACE_GLOBAL
                       : space == CL_KERNEL_ARG_ADDRESS_LOCAL    ? VX_SPACE_LOCAL
                       : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? VX_SPACE_CONSTANT
                                                                 : VX_SPACE_PRIVATE;
    parameter->read_only = parameter->space == VX_SPACE_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    return VX_OK;
}

static vx_status describe(vx_user_kernel *self, vx_error *error)
{
    const vx_device *device = self->kernel.device;
    size_t sides[MAX_DIMENSIONS] = {0};
    VX_CHECK(VX_CL(device, error, GetDeviceInfo, device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides,
                   sides, NULL));
    memcpy(self->max_group_sides, sides, sizeof self->max_group_sides);
    VX_CHECK(VX_CL(device, error, GetDeviceInfo, device->id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
                   sizeof self->max_constant_bytes, &self->max_constant_bytes, NULL));
    VX_CHECK(VX_CL(device, error, GetKernelWorkGroupInfo, self->kernel.handle, device->id,
                   CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof self->required_group, self->required_group,
                   NULL));
    for (cl_uint i = 0; i < self->parameter_count; i++)
        VX_CHECK(describe_parameter(&self->kernel, i, &self->parameters[i], error));
    return VX_OK;
}

vx_status vx_user_kernel_create(vx_device *device, cl_program program, const char *name,
                                vx_user_kernel **kernel, vx_error *error)
{
    *kernel = NULL;
    vx_kernel plain;
    VX_CHECK(vx_kernel_create(device, program, name, &plain, error));
    cl_uint count = 0;
    vx_status status =
        VX_CL(device, error, GetKernelInfo, plain.handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    vx_user_kernel *self =
        status == VX_OK ? vx_allocate(1, sizeof *self + count * sizeof(vx_parameter), error) : NULL;
    if (!self) {
        vx_kernel_release(&plain);
        return status == VX_OK ? VX_ERROR_MEMORY : status;
    }
    self->kernel = plain;
    self->parameter_count = count;
    vx_mutex_init(&self->lock);
    status = describe(self, error);
    if (status == VX_OK)
        *kernel = self;
    else
        vx_user_kernel_destroy(self);
    return status;
}

void vx_user_kernel_destroy(vx_user_kernel *kernel)
{
    vx_kernel_release(&kernel->kernel);
    free(kernel);
}
