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

/* Takes the first `count` fields. */
INLINE void push_lanes(lane_queue *queue, vmask wanted, const vfloat *fields, int count)
{
    const uint bits = mask_bits(wanted);
    const vint place = (vint)LANE_INDEX - queue->count;
    const vint order = as_vint(permute(as_vfloat(lanes_in(bits)), place & (VX_LANES - 1)));
    FOR_EACH (i, count) {
        const vfloat moved = permute(fields[i], order);
        FRONT(queue)[i] = VX_LANES == 1 ? moved : place < 0 ? FRONT(queue)[i] : moved;
        if (VX_LANES > 1)
            queue->packets[!queue->front][i] = moved;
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
