/* Checked sizes and host allocation. */
#ifndef VX_BASE_MEMORY_H
#define VX_BASE_MEMORY_H

#include "base/error.h"

#define VX_LEN(array) (sizeof(array) / sizeof *(array))
#define VX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VX_MAX(a, b) ((a) > (b) ? (a) : (b))
#define VX_CLAMP(value, low, high) VX_MIN(VX_MAX(value, low), high)
#define VX_MIB ((size_t)1 << 20)

/* Saturates at SIZE_MAX, which every allocation refuses. */
static inline size_t vx_times(size_t a, size_t b)
{
    return b != 0 && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

static inline size_t vx_ceil_div(size_t count, size_t unit)
{
    return count / unit + (count % unit != 0);
}

static inline size_t vx_round_up(size_t count, size_t unit)
{
    return vx_times(vx_ceil_div(count, unit), unit);
}

/* Zeroed memory for free(), or NULL with VX_ERROR_MEMORY recorded. */
void *vx_allocate(size_t count, size_t item_bytes, vx_error *error);

/* Page-aligned and not zeroed. Large blocks ask for huge pages: fewer faults and TLB misses. */
void *vx_pages_allocate(size_t bytes, vx_error *error);
void vx_pages_free(void *pages, size_t bytes);

#endif
