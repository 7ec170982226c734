/* Finds and replaces the labels in a packed array, on the host's cores. A label is its bit pattern, of 1, 2,
 * 4 or 8 bytes, so any type and byte order will do. Labels come in runs, which both functions count on. */
#ifndef VX_VOLUME_LABELS_H
#define VX_VOLUME_LABELS_H

#include "base/error.h"

typedef struct {
    const void *data; /* Aligned. */
    size_t count, item_bytes;
} vx_items;

/* Lists every pattern at least once, and few of them often. `found` has room for as many as there are items.
 */
size_t vx_labels_find(vx_items labels, void *found);

/* Writes values[k] for each label that equals keys[k]. The keys rise, as unsigned integers. False if a label
 * is not among them. */
bool vx_labels_replace(vx_items labels, const uint64_t *keys, vx_items values, void *to);

#endif
