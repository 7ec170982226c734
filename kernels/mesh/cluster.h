/* Joins boxes in Morton order into a binary tree. In each round, clusters that are each other's best partner
 * nearby become one (Meister and Bittner, "Parallel Locally-Ordered Clustering", 2018).
 *
 * Here a work-group shrinks a chunk to a fixed share of it in local memory. So every result has a known
 * place, and no group waits for another or for the host.
 *
 * A pair, the binary tree's node, is two references (a pair's number, or ~box), the number of boxes below it,
 * and its area as a float whose low byte holds its height. */
#include "mesh/node.h"

#define SPAN (VX_CLUSTER_CHUNK / VX_CLUSTER_GROUP)
#define SCAN_ROW 16

enum { LOW_X, LOW_Y, LOW_Z, HIGH_X, HIGH_Y, HIGH_Z, REFERENCE, SIZE, HEIGHT };
#define WORD(row, i) words[(row)*VX_CLUSTER_CHUNK + (int)(i)]

#if VX_CLUSTER_GROUP == 1
#define synchronise()
#else
#define synchronise() barrier(CLK_LOCAL_MEM_FENCE)
#endif

INLINE vfloat joint_area(local const uint *words, int i, int j)
{
    vfloat side[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const vfloat low_i = as_vfloat(load_lanes(&WORD(LOW_X + axis, i)));
        const vfloat low_j = as_vfloat(load_lanes(&WORD(LOW_X + axis, j)));
        const vfloat high_i = as_vfloat(load_lanes(&WORD(HIGH_X + axis, i)));
        const vfloat high_j = as_vfloat(load_lanes(&WORD(HIGH_X + axis, j)));
        side[axis] = greater(high_i, high_j) - lesser(low_i, low_j);
    }
    return side[0] * (side[1] + side[2]) + side[1] * side[2];
}

/* Among equal areas the nearest wins, then the pair that starts at an even place: equal boxes all pair off.
 */
INLINE vint best_partner(local const uint *words, int first, int count)
{
    const vint i = first + LANE_INDEX;
    vint best = INT_MAX;
    for (int step = 1; step <= VX_CLUSTER_RADIUS; step++) {
        const vint before = (as_vint(joint_area(words, first, first - step)) & 0x7ffffe00) | step << 2 |
                            ((i - step) & 1) << 1;
        const vint after =
            (as_vint(joint_area(words, first, first + step)) & 0x7ffffe00) | step << 2 | (i & 1) << 1 | 1;
        best = (i >= step) & (before < best) ? before : best;
        best = (i + step < count) & (after < best) ? after : best;
    }
    const vint step = best >> 2 & 127;
    return (best & 1) != 0 ? i + step : i - step;
}

/* Joins cluster j into cluster i. */
INLINE void join(local uint *words, int i, int j, global uint4 *pairs, uint pair)
{
    float side[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const float low = lesser(as_float(WORD(LOW_X + axis, i)), as_float(WORD(LOW_X + axis, j)));
        const float high = greater(as_float(WORD(HIGH_X + axis, i)), as_float(WORD(HIGH_X + axis, j)));
        WORD(LOW_X + axis, i) = as_uint(low);
        WORD(HIGH_X + axis, i) = as_uint(high);
        side[axis] = high - low;
    }
    const uint area = as_uint(side[0] * (side[1] + side[2]) + side[1] * side[2]) & 0x7fffff00;
    WORD(SIZE, i) += WORD(SIZE, j);
    WORD(HEIGHT, i) = max(WORD(HEIGHT, i), WORD(HEIGHT, j)) + 1;
    pairs[pair] = (uint4)(WORD(REFERENCE, i), WORD(REFERENCE, j), WORD(SIZE, i), area | WORD(HEIGHT, i));
    WORD(REFERENCE, i) = pair;
}

/* The sum of `value` over the work-items before this one, and over all. */
INLINE int2 group_sums(local int *scratch, int item, int value)
{
#if VX_CLUSTER_GROUP == 1
    return (int2)(0, value);
#else
    scratch[item] = value;
    synchronise();
    int2 sums = 0;
    for (int i = item - item % SCAN_ROW; i < item; i++)
        sums.x += scratch[i];
    if (item % SCAN_ROW == SCAN_ROW - 1)
        scratch[VX_CLUSTER_GROUP + item / SCAN_ROW] = sums.x + value;
    synchronise();
    for (int row = 0; row < VX_CLUSTER_GROUP / SCAN_ROW; row++)
        sums += (int2)(row < item / SCAN_ROW, 1) * scratch[VX_CLUSTER_GROUP + row];
    return sums;
#endif
}

/* The first pass reads `boxes` in the order of `ids`; later ones get no `ids`, and read `clusters`.
 * After `free_rounds`, neighbours are joined whatever their areas, which bounds the height. */
kernel void cluster(global const float *boxes, global const uint *ids, global const uint *clusters,
                    uint total, int free_rounds, uint first_pair, global uint4 *pairs, global uint *survivors,
                    uint first_item)
{
    /* Lanes that look past either end of a row read the margins or another row, and are then ignored. */
    local uint storage[VX_CLUSTER_RADIUS + VX_CLUSTER_WORDS * VX_CLUSTER_CHUNK];
    local int partners[VX_CLUSTER_CHUNK], scratch[VX_CLUSTER_GROUP + VX_CLUSTER_GROUP / SCAN_ROW];
    local uint *words = storage + VX_CLUSTER_RADIUS;

    const int item = get_local_id(0);
    const uint chunk = first_item / VX_CLUSTER_GROUP + get_group_id(0),
               kept = VX_CLUSTER_CHUNK / VX_CLUSTER_SHRINK;
    int count = min(total - chunk * VX_CLUSTER_CHUNK, (uint)VX_CLUSTER_CHUNK);
    const int goal = total <= VX_CLUSTER_CHUNK ? 1 : (count + VX_CLUSTER_SHRINK - 1) / VX_CLUSTER_SHRINK;
    uint next_pair = first_pair + chunk * (VX_CLUSTER_CHUNK - kept);

    for (int i = item; i < count; i += VX_CLUSTER_GROUP) {
        const size_t place = chunk * VX_CLUSTER_CHUNK + i;
        if (ids) {
            for (int row = 0; row < REFERENCE; row++)
                WORD(row, i) = as_uint(boxes[6 * (size_t)ids[place] + row]);
            WORD(REFERENCE, i) = ~ids[place];
            WORD(SIZE, i) = 1;
            WORD(HEIGHT, i) = 0;
        } else {
            for (int row = 0; row < VX_CLUSTER_WORDS; row++)
                WORD(row, i) = clusters[place * VX_CLUSTER_WORDS + row];
        }
    }
    synchronise();

    for (int round = 0; count > goal; round++) {
        for (int i = item * VX_LANES; i < count; i += VX_CLUSTER_GROUP * VX_LANES) {
            const vint partner = round < free_rounds ? best_partner(words, i, count) : (i + LANE_INDEX) ^ 1;
            store_lanes(partner, partners + i);
        }
        synchronise();

        /* The later cluster of each couple is the one that goes. */
        const int first = item * SPAN, end = min(first + SPAN, count);
        int going[SPAN], goers = 0;
        for (int j = first; j < end; j++) {
            going[goers] = j;
            goers += (partners[j] < j) & (partners[min(partners[j], j)] == j);
        }
        const int2 joins = min(group_sums(scratch, item, goers), (int2)(count - goal));
        goers = min(goers, joins.y - joins.x);
        for (int k = 0; k < goers; k++) {
            join(words, partners[going[k]], going[k], pairs, next_pair + joins.x + k);
            WORD(SIZE, going[k]) = 0;
        }
        synchronise();

#if VX_CLUSTER_GROUP == 1
        for (int i = 0, place = 0; i < count; i++) {
            const int stays = WORD(SIZE, i) != 0;
#pragma unroll
            for (int row = 0; row < VX_CLUSTER_WORDS; row++)
                WORD(row, place) = WORD(row, i);
            place += stays;
        }
#else
        uint held[SPAN][VX_CLUSTER_WORDS];
        for (int k = 0; k < SPAN; k++)
            for (int row = 0; row < VX_CLUSTER_WORDS; row++)
                held[k][row] = WORD(row, first + k);
        synchronise();
        for (int k = 0, place = first - joins.x; k < SPAN; k++) {
            if (first + k < count && held[k][SIZE] != 0) {
                for (int row = 0; row < VX_CLUSTER_WORDS; row++)
                    WORD(row, place) = held[k][row];
                place++;
            }
        }
        synchronise();
#endif
        count -= joins.y;
        next_pair += joins.y;
    }

    for (int i = item; i < count; i += VX_CLUSTER_GROUP)
        for (int row = 0; row < VX_CLUSTER_WORDS; row++)
            survivors[(size_t)(chunk * kept + i) * VX_CLUSTER_WORDS + row] = WORD(row, i);
}
