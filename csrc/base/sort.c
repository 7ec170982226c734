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

vx_status vx_sort_finite(const double *values, size_t count, double *sorted, size_t *finite_count,
                         vx_error *error)
{
    if (count > UINT32_MAX)
        return VX_FAIL(error, VX_ERROR_VALUE, "at most %u values can be sorted, got %zu", UINT32_MAX, count);
    double *spare = vx_allocate(count, sizeof *spare, error), *from = sorted, *to = spare;
    if (!spare)
        return VX_ERROR_MEMORY;
    size_t kept = 0;
    uint64_t in_any = 0, in_all = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i])) {
            in_any |= key_of(values[i]), in_all &= key_of(values[i]);
            sorted[kept++] = values[i];
        }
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
    *finite_count = kept;
    return VX_OK;
}
