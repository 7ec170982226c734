/* Runs of VX_LANES cells in arrays that promise only a scalar's alignment. */
#ifndef VX_GRID_CELLS_H
#define VX_GRID_CELLS_H

#include "lanes.h"
#include "grid/shared.h"

typedef union {
    vfloat all;
    float each[VX_LANES];
} float_lanes;

#if VX_LANES > 1 && defined(__clang__)
/* One instruction, where a driver's vloadn may be several. */
typedef vfloat __attribute__((aligned(4))) loose_vfloat;
#define load_run(pointer) (*(__global const loose_vfloat *)(pointer))
#define store_run(value, pointer) (*(__global loose_vfloat *)(pointer) = (value))
#else
#define load_run load_lanes
#define store_run store_lanes
#endif

/* Lanes past either end of the array get 0. With one lane, the index must be inside. */
INLINE vfloat load_cells(__global const float *array, uint index, uint cells)
{
#if VX_LANES > 1
    if (__builtin_expect((ulong)index + VX_LANES > cells, 0)) {
        float_lanes run;
#pragma nounroll
        for (uint i = 0; i < VX_LANES; i++)
            run.each[i] = index + i < cells ? array[index + i] : 0.0f;
        return run.all;
    }
#endif
    return load_run(array + index);
}

/* Stores the first `count` lanes, or all if there are fewer. */
INLINE void store_cells(vfloat value, __global float *to, int count)
{
#if VX_LANES > 1
    if (count < VX_LANES) {
        const float_lanes run = {value};
#pragma nounroll
        for (int i = 0; i < count; i++)
            to[i] = run.each[i];
        return;
    }
#endif
    store_run(value, to);
}

/* For results too large for the cache: a CPU then need not read the lines that it overwrites.
 * The locked operation by which a driver's thread reports its work done makes such stores visible. */
INLINE void stream_cells(vfloat value, __global float *to, int count, uint cells)
{
#if VX_LANES == 16 && defined(__clang__) && defined(__x86_64__)
    if (cells >= 1 << 21 && count >= VX_LANES && (size_t)to % sizeof value == 0) {
        __builtin_nontemporal_store(value, (__global vfloat *)to);
        return;
    }
#endif
    store_cells(value, to, count);
}

/* The index may be past the end. OpenCL's own prefetch() does nothing on CPU drivers. */
INLINE void fetch_early(__global const float *array, uint index)
{
#if VX_LANES > 1 && defined(__clang__) && !defined(__SPIR__)
    __builtin_prefetch((const void *)((size_t)array + sizeof(float) * index), 0, 2);
#endif
}

#if VX_LANES == 16
/* A run with its lanes moved one place, and the gap filled from the run on that side. */
INLINE vfloat from_left(vfloat run, vfloat left)
{
    return (vfloat)(left.sf, run.s01234567, run.s89ab, run.scde);
}

INLINE vfloat from_right(vfloat run, vfloat right)
{
    return (vfloat)(run.s123, run.s4567, run.s89abcdef, right.s0);
}
#endif

/* Of GPUs, this holds only on NVIDIA's. */
INLINE void fence_device(void)
{
#ifdef NVIDIA
    asm volatile("membar.gl;" ::: "memory"); /* OpenCL 1.2's own fence speaks only of the work-group. */
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

INLINE int wrapped(int position, int length)
{
    if ((uint)position < (uint)length)
        return position;
    const int rest = position % length;
    return rest < 0 ? rest + length : rest;
}

#endif
