#include "cl/user_range.h"

#include "base/memory.h"

#include <string.h>

/* A kernel that leaves its group size open most likely has local arrays of at least 64 elements. */
enum { LARGE_GROUP = 256, SMALL_GROUP = 16, COOPERATING_GROUP = 64, ROW_WIDTH = 32 };
/* A CPU runs a group as one loop, and long loops cost least. */
enum { LONG_LOOP = 2048, LONG_LOOPS_PER_CORE = 32 };

static size_t product(const size_t sides[3])
{
    return vx_times(vx_times(sides[0], sides[1]), sides[2]);
}

/* One of a few sizes, as PoCL compiles again for each; smaller where large ones would idle compute units. */
static size_t wanted_group(const vx_user_kernel *kernel, const vx_user_size *size)
{
    const vx_device_info *info = &kernel->kernel.device->info;
    const size_t share = product(size->size) / VX_MAX(info->compute_units, 1);
    size_t group = LARGE_GROUP;
    const uint64_t declared =
        kernel->kernel.local_memory; /* A few bytes are a counter, or the driver's own. */
    if (!size->guarded && declared > sizeof(cl_ulong))
        group = (size_t)VX_MIN(COOPERATING_GROUP, declared / sizeof(float));
    else if (!size->guarded && size->max_group != SIZE_MAX)
        group = COOPERATING_GROUP;
    else if (size->guarded && info->kind == VX_CPU && share / LONG_LOOP >= LONG_LOOPS_PER_CORE)
        group = LONG_LOOP;
    else if (size->guarded && share < LARGE_GROUP)
        group = info->kind != VX_CPU ? COOPERATING_GROUP : share < SMALL_GROUP ? 1 : SMALL_GROUP;
    return VX_MAX(VX_MIN(group, VX_MIN(size->max_group, kernel->kernel.max_group_size)), 1);
}

/* Powers of two: whole rows on a CPU; on a GPU, tiles just wide enough for coalesced access. */
static void choose_covering(const vx_user_kernel *kernel, const vx_user_size *size, size_t group[3])
{
    const size_t wanted = wanted_group(kernel, size);
    const bool is_cpu = kernel->kernel.device->info.kind == VX_CPU;
    group[0] = group[1] = group[2] = 1;
    for (unsigned turn = 0; turn < 4; turn++) {
        const unsigned axis = turn % 3;
        const size_t widest =
            VX_MIN(kernel->max_group_sides[axis], turn == 0 && !is_cpu ? ROW_WIDTH : wanted);
        while (group[axis] < size->size[axis] && 2 * group[axis] <= widest && 2 * product(group) <= wanted)
            group[axis] *= 2;
    }
}

/* A power of two where a fair one divides the size, since reductions count on it; else the largest divisor.
 */
static void choose_dividing(const vx_user_kernel *kernel, const vx_user_size *size, size_t group[3])
{
    size_t room = wanted_group(kernel, size);
    for (unsigned axis = 0; axis < 3; axis++) {
        const size_t length = size->size[axis];
        size_t side = VX_MAX(VX_MIN(room, kernel->max_group_sides[axis]), 1), power = 1;
        while (2 * power <= side && length % (2 * power) == 0)
            power *= 2;
        while (side > 1 && length % side != 0)
            side--;
        group[axis] = power >= SMALL_GROUP ? power : side;
        room /= VX_MAX(group[axis], 1);
    }
}

static vx_status check_group(const vx_user_kernel *kernel, const vx_user_size *size, const size_t group[3],
                             vx_error *error)
{
    const vx_device_info *info = &kernel->kernel.device->info;
    const size_t *required = kernel->required_group, *sides = kernel->max_group_sides;
    if (required[0] != 0 && memcmp(group, required, sizeof kernel->required_group) != 0)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "local_size must be (%zu, %zu, %zu), which %s requires, got (%zu, %zu, %zu)",
                       required[0], required[1], required[2], kernel->kernel.name, group[0], group[1],
                       group[2]);
    if (product(group) > info->max_group_size || group[0] > sides[0] || group[1] > sides[1] ||
        group[2] > sides[2])
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "local_size must be within (%zu, %zu, %zu) and %zu in all on %s, got (%zu, %zu, %zu)",
                       sides[0], sides[1], sides[2], info->max_group_size, info->name, group[0], group[1],
                       group[2]);
    for (unsigned axis = 0; axis < 3; axis++)
        if (group[axis] == 0 || (!size->guarded && size->size[axis] % group[axis] != 0))
            return VX_FAIL(
                error, VX_ERROR_VALUE,
                "size must be a multiple of local_size, since %s may depend on whole work-groups, got "
                "%zu and %zu; round size up and check bounds in the kernel",
                kernel->kernel.name, size->size[axis], group[axis]);
    return VX_OK;
}

vx_status vx_user_range_choose(const vx_user_kernel *kernel, const vx_user_size *size, vx_user_range *range,
                               vx_error *error)
{
    if (product(size->size) > SIZE_MAX / 4)
        return VX_FAIL(error, VX_ERROR_VALUE, "size must be at most %zu work-items in all", SIZE_MAX / 4);
    const size_t *given = size->group[0] != 0 ? size->group : kernel->required_group;
    if (given[0] != 0) {
        VX_CHECK(check_group(kernel, size, given, error));
        memcpy(range->group, given, sizeof range->group);
    } else if (size->guarded) {
        choose_covering(kernel, size, range->group);
    } else {
        choose_dividing(kernel, size, range->group);
    }
    for (unsigned axis = 0; axis < 3; axis++) {
        range->items[axis] = vx_round_up(size->size[axis], range->group[axis]);
        range->offset[axis] = range->items[axis] - size->size[axis];
    }
    return VX_OK;
}
