/* Puts boxes in the Morton order of their centres, by a stable merge sort. */
#include "mesh/node.h"

/* Bit k of 21 goes to bit 3k. */
INLINE ulong spread_bits(ulong bits)
{
    bits = (bits | bits << 32) & 0x001f00000000ffffUL;
    bits = (bits | bits << 16) & 0x001f0000ff0000ffUL;
    bits = (bits | bits << 8) & 0x100f00f00f00f00fUL;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3UL;
    return (bits | bits << 2) & 0x1249249249249249UL;
}

/* `cube` is the low corner of a cube around all boxes, and the inverse of its side. */
INLINE ulong morton_key(global const float *boxes, uint box, float4 cube)
{
    const float3 centre = 0.5f * (vload3(2 * (size_t)box, boxes) + vload3(2 * (size_t)box + 1, boxes));
    float3 cell = (centre - cube.xyz) * cube.w * 0x1p21f;
    cell = greater(cell, (float3)0);
    cell = lesser(cell, (float3)(0x1p21f - 1));
    return spread_bits((uint)cell.x) << 2 | spread_bits((uint)cell.y) << 1 | spread_bits((uint)cell.z);
}

kernel void sort_runs(global const float *boxes, uint count, float4 cube, global ulong *keys,
                      global uint *ids)
{
    const uint first = get_global_id(0) * VX_SORT_RUN;
    if (first >= count)
        return;
    ulong run[VX_SORT_RUN];
#pragma unroll
    for (uint i = 0; i < VX_SORT_RUN; i++)
        run[i] = first + i < count ? morton_key(boxes, first + i, cube) : ULONG_MAX;
#pragma unroll
    for (uint i = 0; i < VX_SORT_RUN; i++) {
        uint place = first;
#pragma unroll
        for (uint j = 0; j < VX_SORT_RUN; j++)
            place += j < i ? run[j] <= run[i] : run[j] < run[i];
        if (place < count) {
            keys[place] = run[i];
            ids[place] = first + i;
        }
    }
}

/* Merges sorted runs of `run` keys in pairs. Each work-item makes `span` places of the result, and finds
 * where they start in the two runs by bisection (Odeh et al., "Merge Path", 2012). */
INLINE void merge_span(global const ulong *restrict keys, global const uint *restrict ids, uint count,
                       uint run, uint span, global ulong *restrict merged_keys,
                       global uint *restrict merged_ids)
{
    uint place = get_global_id(0) * span;
    const uint last = min(place + span, count);
    while (place < last) {
        const uint start = place & ~(2 * run - 1);
        const uint middle = min(start + run, count), end = min(middle + run, count);
        const uint sum = place + middle; /* Of the next places in the two runs. */
        uint left = max(start + end, sum) - end;
        for (uint high = min(place, middle); left < high;) {
            const uint probe = (left + high) / 2;
            if (keys[probe] <= keys[sum - probe - 1])
                left = probe + 1;
            else
                high = probe;
        }
        uint right = sum - left;
        const uint stop = min(last, end);
        for (; place < stop && left < middle && right < end; place++) {
            const ulong a = keys[left], b = keys[right];
            const uint from_left = a <= b;
            merged_keys[place] = min(a, b);
            merged_ids[place] = ids[right + ((left - right) & -from_left)];
            left += from_left;
            right += 1 - from_left;
        }
        for (uint rest = left < middle ? left : right; place < stop; place++, rest++) {
            merged_keys[place] = keys[rest];
            merged_ids[place] = ids[rest];
        }
    }
}

/* Several passes, back and forth between the buffers, need runs that stay within one work-item's span. */
kernel void merge_runs(global ulong *keys, global uint *ids, uint count, uint run, uint passes, uint span,
                       global ulong *other_keys, global uint *other_ids)
{
    for (uint pass = 0; pass < passes; pass++) {
        const bool back = pass % 2;
        merge_span(back ? other_keys : keys, back ? other_ids : ids, count, run << pass, span,
                   back ? keys : other_keys, back ? ids : other_ids);
    }
}
