/* A queue that takes some lanes of one packet at a time, and gives them back as full packets. */
#include "volume/gather.h"

#define QUEUE_FIELDS 8

/* Holds under two packets' worth, so it must be emptied once it has one. */
typedef struct {
    float fields[QUEUE_FIELDS][2 * VX_LANES];
    int count;
} lane_queue;

INLINE void push_lanes(lane_queue *queue, vmask wanted, const vfloat *fields)
{
    const uint bits = mask_bits(wanted);
    const vint order = lanes_in(bits);
    FOR_EACH (i, QUEUE_FIELDS)
        store_lanes(permute(fields[i], order), queue->fields[i] + (VX_LANES == 1 ? 0 : queue->count));
    queue->count += popcount(bits);
}

/* Gives which lanes were filled. The others are 0. */
INLINE vmask pop_lanes(lane_queue *queue, vfloat *fields)
{
    const vmask filled = LANE_INDEX < queue->count;
    FOR_EACH (i, QUEUE_FIELDS) {
        fields[i] = filled ? load_lanes(queue->fields[i]) : (vfloat)0.0f;
        if (VX_LANES > 1)
            store_lanes(load_lanes(queue->fields[i] + VX_LANES), queue->fields[i]);
    }
    queue->count = queue->count > VX_LANES ? queue->count - VX_LANES : 0;
    return filled;
}
