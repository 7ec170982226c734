/* A queue that takes some lanes of one packet at a time, and gives them back as full packets. */
#include "volume/gather.h"

#define QUEUE_FIELDS 8

/* Holds under two packets' worth, so it must be emptied once it has one. */
typedef struct {
    vfloat packets[VX_LANES == 1 ? 1 : 2][QUEUE_FIELDS];
    int count, front; /* `front` is the packet that fills first. */
} lane_queue;

#define FRONT(queue) (queue)->packets[VX_LANES == 1 ? 0 : (queue)->front]

INLINE void clear_queue(lane_queue *queue)
{
    queue->count = queue->front = 0;
}

#if VX_LANES > 1
/* For each byte, the numbers of its set bits, as nibbles from the lowest. */
#define SET_BITS_1(later) (later), (later) << 4
#define SET_BITS_2(later) SET_BITS_1(later), SET_BITS_1((later) << 4 | 1)
#define SET_BITS_3(later) SET_BITS_2(later), SET_BITS_2((later) << 4 | 2)
#define SET_BITS_4(later) SET_BITS_3(later), SET_BITS_3((later) << 4 | 3)
#define SET_BITS_5(later) SET_BITS_4(later), SET_BITS_4((later) << 4 | 4)
#define SET_BITS_6(later) SET_BITS_5(later), SET_BITS_5((later) << 4 | 5)
#define SET_BITS_7(later) SET_BITS_6(later), SET_BITS_6((later) << 4 | 6)
__constant uint SET_BITS[256] = {SET_BITS_7(0u), SET_BITS_7(7u)};
#endif

/* For each lane, which lane has the set bit of rank `places`. Both count modulo VX_LANES, as permute() does.
 */
INLINE vint lanes_in(uint bits, vint places)
{
#if VX_LANES == 1
    return 0;
#elif VX_LANES == 8
    return as_vint((vuint)SET_BITS[bits] >> as_vuint(places << 2));
#elif defined(__AVX512F__)
    return as_vint(permute(as_vfloat(__builtin_ia32_compresssi512_mask(LANE_INDEX, (vint)0, bits)), places));
#else
    const vint later = (places & 15) - (int)popcount(bits & 0xFF);
    return as_vint(later < 0 ? (vuint)SET_BITS[bits & 0xFF] >> as_vuint(places << 2) & 7
                             : (vuint)SET_BITS[bits >> 8] >> as_vuint(later << 2) | 8);
#endif
}

/* Takes the first `count` fields. */
INLINE void push_lanes(lane_queue *queue, vmask wanted, const vfloat *fields, int count)
{
    const uint bits = mask_bits(wanted);
    const vint place = (vint)LANE_INDEX - queue->count;
    const vint order = lanes_in(bits, place);
    vfloat *front = FRONT(queue), *back = queue->packets[VX_LANES == 1 ? 0 : !queue->front];
    FOR_EACH (i, QUEUE_FIELDS) {
        if (i >= count)
            break;
        const vfloat moved = permute(fields[i], order);
        front[i] = VX_LANES == 1 ? moved : place < 0 ? front[i] : moved;
        if (VX_LANES > 1)
            back[i] = moved;
    }
    queue->count = VX_LANES == 1 ? bits : queue->count + popcount(bits);
}

/* Gives the fields of the oldest lanes, which last until the next push, and how many lanes they fill. */
INLINE const vfloat *pop_lanes(lane_queue *queue, int *filled)
{
    const vfloat *fields = FRONT(queue);
    *filled = VX_LANES == 1 ? 1 : min(queue->count, VX_LANES);
    queue->count = VX_LANES == 1 ? 0 : queue->count - *filled;
    queue->front = !queue->front;
    return fields;
}
