#include "volume/finish.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

VX_DECLARE_SOURCE(finish);

enum { MOST_ARGUMENTS = 8 };

vx_status vx_states_create(vx_device *device, size_t count, bool clear, vx_buffer *states, vx_error *error)
{
    const vx_ray_state start = {.transmittance = 1};
    VX_CHECK(vx_buffer_create(device, vx_times(count, sizeof start), states, error));
    return clear ? vx_buffer_fill(states, 0, states->bytes, &start, sizeof start, error) : VX_OK;
}

vx_status vx_fragments_create(vx_device *device, size_t count, vx_buffer *fragments, vx_error *error)
{
    const vx_fragment none = {.t = VX_FAR, .layer = -1, .face = -1, .instance = -1};
    VX_CHECK(vx_buffer_create(device, vx_times(count, sizeof none), fragments, error));
    return vx_buffer_fill(fragments, 0, fragments->bytes, &none, sizeof none, error);
}

vx_status vx_finish_launch(vx_device *device, const char *name, vx_rays rays, const vx_arg *more,
                           size_t more_count, vx_error *error)
{
    char options[64];
    (void)snprintf(options, sizeof options, "-DVX_LANES=%u%s", device->info.lanes,
                   device->info.is_nvidia ? " -DVX_NVIDIA" : "");
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_kernel_get(device, vx_source_finish, options, name, &kernel, error));
    const vx_range range = vx_rays_launch(kernel, &rays, vx_rays_rect(&rays));
    vx_arg args[MOST_ARGUMENTS] = {VX_VALUE(rays)};
    memcpy(args + 1, more, more_count * sizeof *more);
    return vx_launch(kernel, range, args, 1 + more_count, error);
}
