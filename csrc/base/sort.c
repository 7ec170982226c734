#include "base/sort.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t SIGN = (uint64_t)1 << 63;

/* Rises with the value. Negating, and not complementing, keeps the low bits of short numbers 0. */
static inline uint64_t key_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & SIGN ? 0 - bits : bits | SIGN;
}

static void deal(const double *restrict from, size_t count, unsigned shift, unsigned bits,
                 double *restrict to)
{
    const size_t mask = ((size_t)1 << bits) - 1;
    uint32_t places[1 << 11];
    memset(places, 0, (mask + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[key_of(from[i]) >> shift & mask]++;
    for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
        place += places[digit];
        places[digit] = place - places[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[places[key_of(from[i]) >> shift & mask]++] = from[i];
}

static vx_status sort_by_radix(double *sorted, size_t kept, vx_error *error)
{
    double *spare = vx_allocate(kept, sizeof *spare, error), *from = sorted, *to = spare;
    if (!spare)
        return VX_ERROR_MEMORY;
    uint64_t in_any = 0, in_all = UINT64_MAX;
    for (size_t i = 0; i < kept; i++)
        in_any |= key_of(sorted[i]), in_all &= key_of(sorted[i]);
    /* Each digit starts at a bit that varies. */
    const unsigned bits = kept > 4096 ? 11 : 8;
    for (unsigned shift = 0; shift < 64; shift++)
        if ((in_any ^ in_all) >> shift & 1) {
            deal(from, kept, shift, bits, to);
            to = from, from = from == sorted ? spare : sorted;
            shift += bits - 1;
        }
    if (from != sorted)
        memcpy(sorted, from, kept * sizeof *sorted);
    free(spare);
    return VX_OK;
}

static vx_status sort_by_counting(double *sorted, size_t kept, int32_t lowest, size_t span, vx_error *error)
{
    uint32_t *counts = vx_allocate(span, sizeof *counts, error);
    if (!counts)
        return VX_ERROR_MEMORY;
    for (size_t i = 0; i < kept; i++)
        counts[(int32_t)sorted[i] - lowest]++;
    for (size_t step = 0; step < span; step++)
        for (uint32_t i = 0; i < counts[step]; i++)
            *sorted++ = lowest + (int32_t)step;
    free(counts);
    return VX_OK;
}

vx_status vx_sort_finite(const double *values, size_t count, double *sorted, size_t *finite_count,
                         vx_error *error)
{
    if (count > UINT32_MAX)
        return VX_FAIL(error, VX_ERROR_VALUE, "at most %u values can be sorted, got %zu", UINT32_MAX, count);
    size_t kept = 0;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    bool are_whole = true;
    for (size_t i = 0; i < count; i++) {
        const double value = values[i];
        if (!isfinite(value))
            continue;
        sorted[kept++] = value;
        const int32_t whole = fabs(value) < 1e9 ? (int32_t)value : 0;
        are_whole &= whole == value;
        lowest = VX_MIN(whole, lowest), highest = VX_MAX(whole, highest);
    }
    *finite_count = kept;
    if (kept > 0 && are_whole && (size_t)(highest - lowest) < kept)
        return sort_by_counting(sorted, kept, lowest, (size_t)(highest - lowest) + 1, error);
    return sort_by_radix(sorted, kept, error);
}
