/* Queues kernels, and times them on request. */
#ifndef VX_CL_LAUNCH_H
#define VX_CL_LAUNCH_H

#include "cl/buffer.h"
#include "cl/program.h"

typedef struct {
    size_t bytes;
    const void *value;
} vx_arg;

/* clang-format off */
#define VX_BUFFER(buffer) {sizeof(cl_mem), &(buffer).memory}
#define VX_VALUE(value) {sizeof(value), &(value)}
#define VX_LOCAL(bytes) {(bytes), NULL}
/* clang-format on */

/* Unused dimensions are 0. `items` is rounded up to whole groups, so kernels check their bounds.
 * PoCL compiles again for each group size: keep to a few. A group of 0 leaves it to the driver. */
typedef struct {
    size_t items[3];
    size_t group[3];
} vx_range;

/* Queues the kernel without waiting for it. Does nothing if items[0] is 0. */
vx_status vx_launch(const vx_kernel *kernel, vx_range range, const vx_arg *args, size_t arg_count,
                    vx_error *error);

/* For benchmarks, with no other thread on the device: between start and stop, `report` hears of each launch.
 */
typedef void (*vx_profile_report)(void *context, const char *kernel, double start_seconds,
                                  double end_seconds);
vx_status vx_profile_start(vx_device *device, vx_error *error);
vx_status vx_profile_stop(vx_device *device, vx_profile_report report, void *context, vx_error *error);

#endif
