#include "volume/labels.h"

#include "base/memory.h"
#include "base/thread.h"

#include <string.h>

/* A block that repeats the last label is passed in one go. Others go through a table of recent labels. */
enum { BLOCK = 16, RECENT_BITS = 11, RECENT = 1 << RECENT_BITS };

#define WITH_TYPE(bytes, DO)                                                                                 \
    if ((bytes) == 1)                                                                                        \
        DO(uint8_t)                                                                                          \
    else if ((bytes) == 2)                                                                                   \
        DO(uint16_t)                                                                                         \
    else if ((bytes) == 4)                                                                                   \
        DO(uint32_t)                                                                                         \
    else                                                                                                     \
        DO(uint64_t)

static inline uint64_t load(const vx_items *items, size_t index)
{
#define LOAD(type) return ((const type *)items->data)[index];
    WITH_TYPE(items->item_bytes, LOAD)
}

static inline void store(void *to, size_t item_bytes, size_t first, size_t count, uint64_t value)
{
#define STORE(type)                                                                                          \
    for (size_t i = 0; i < count; i++)                                                                       \
        ((type *)to)[first + i] = (type)value;
    WITH_TYPE(item_bytes, STORE)
}

static inline bool block_repeats(const vx_items *items, size_t first, uint64_t label)
{
#define COMPARE(type)                                                                                        \
    {                                                                                                        \
        type block[BLOCK], differences = 0;                                                                  \
        memcpy(block, (const type *)items->data + first, sizeof block);                                      \
        for (size_t i = 0; i < BLOCK; i++)                                                                   \
            differences |= block[i] ^ (type)label;                                                           \
        return differences == 0;                                                                             \
    }
    WITH_TYPE(items->item_bytes, COMPARE)
}

static inline size_t slot_of(uint64_t label)
{
    return (size_t)(label * 0x9E3779B97F4A7C15U >> (64 - RECENT_BITS));
}

typedef struct {
    vx_items labels;
    void *found;
    size_t first[VX_MAX_THREADS], end[VX_MAX_THREADS]; /* Of each thread's finds. */
} search;

static void find_in_range(void *context, unsigned thread, size_t first, size_t end)
{
    search *job = context;
    const vx_items labels = job->labels;
    uint64_t recent[RECENT], last = load(&labels, first);
    for (size_t slot = 0; slot < RECENT; slot++)
        recent[slot] = last;
    size_t next = job->first[thread] = first;
    store(job->found, labels.item_bytes, next++, 1, last);
    for (size_t block = first; block < end; block += BLOCK) {
        if (block + BLOCK <= end && block_repeats(&labels, block, last))
            continue;
        for (size_t i = block; i < VX_MIN(block + BLOCK, end); i++) {
            last = load(&labels, i);
            /* The bound matters only if another thread changes the labels meanwhile. */
            if (recent[slot_of(last)] != last && next < end)
                store(job->found, labels.item_bytes, next++, 1, recent[slot_of(last)] = last);
        }
    }
    job->end[thread] = next;
}

size_t vx_labels_find(vx_items labels, void *found)
{
    search job = {.labels = labels, .found = found};
    vx_run_ranges(labels.count, labels.item_bytes, find_in_range, &job);
    size_t count = 0;
    for (int i = 0; i < VX_MAX_THREADS; count += job.end[i] - job.first[i], i++)
        memmove((char *)found + count * labels.item_bytes, (char *)found + job.first[i] * labels.item_bytes,
                (job.end[i] - job.first[i]) * labels.item_bytes);
    return count;
}

typedef struct {
    vx_items labels, values;
    const uint64_t *keys;
    void *to;
    bool unknown[VX_MAX_THREADS];
} replacement;

typedef struct {
    uint64_t label, value;
} pair;

static pair look_up(replacement *job, unsigned thread, uint64_t label)
{
    size_t low = 0;
    for (size_t span = job->values.count; span > 1; span -= span / 2)
        low += job->keys[low + span / 2] <= label ? span / 2 : 0;
    if (job->keys[low] != label)
        job->unknown[thread] = true;
    return (pair){label, load(&job->values, low)};
}

static void replace_in_range(void *context, unsigned thread, size_t first, size_t end)
{
    replacement *job = context;
    const vx_items labels = job->labels;
    const size_t value_bytes = job->values.item_bytes;
    void *const to = job->to;
    pair recent[RECENT], last = look_up(job, thread, load(&labels, first));
    for (size_t slot = 0; slot < RECENT; slot++)
        recent[slot] = last;
    for (size_t block = first; block < end; block += BLOCK) {
        if (block + BLOCK <= end && block_repeats(&labels, block, last.label)) {
            store(to, value_bytes, block, BLOCK, last.value);
            continue;
        }
        for (size_t i = block; i < VX_MIN(block + BLOCK, end); i++) {
            const uint64_t label = load(&labels, i);
            pair *known = &recent[slot_of(label)];
            if (known->label != label)
                *known = look_up(job, thread, label);
            last = *known;
            store(to, value_bytes, i, 1, last.value);
        }
    }
}

bool vx_labels_replace(vx_items labels, const uint64_t *keys, vx_items values, void *to)
{
    if (values.count == 0)
        return labels.count == 0;
    replacement job = {.labels = labels, .values = values, .keys = keys, .to = to};
    vx_run_ranges(labels.count, labels.item_bytes + values.item_bytes, replace_in_range, &job);
    for (int i = 0; i < VX_MAX_THREADS; i++)
        if (job.unknown[i])
            return false;
    return true;
}
