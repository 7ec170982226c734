/* Locks, threads and the clock, on POSIX and Windows. */
#ifndef VX_BASE_THREAD_H
#define VX_BASE_THREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
typedef struct {
    void *slim_lock;
} vx_mutex;
#define VX_MUTEX_INIT                                                                                        \
    {                                                                                                        \
        0                                                                                                    \
    }
#else
#include <pthread.h>
typedef pthread_mutex_t vx_mutex;
#define VX_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#endif

/* Not recursive. An unlocked mutex needs no clean-up. */
void vx_mutex_init(vx_mutex *mutex);
void vx_lock(vx_mutex *mutex);
void vx_unlock(vx_mutex *mutex);

enum { VX_MAX_THREADS = 16 };

/* Calls work(context, 0) on this thread and work(context, 1..count-1) on others, and waits for all.
 * A call whose thread cannot start runs here afterwards, so the calls must not wait for each other. */
void vx_run_threads(unsigned count, void (*work)(void *context, unsigned index), void *context);

/* Shares out items [0, count), each of which means reading and writing about `item_bytes`, among as many
 * threads as are worth starting. Each gets one range that is not empty, in the order of their numbers. */
void vx_run_ranges(size_t count, size_t item_bytes,
                   void (*work)(void *context, unsigned thread, size_t first, size_t end), void *context);

/* Cores that this process may use, at most VX_MAX_THREADS. */
unsigned vx_core_count(void);
long vx_process_id(void);
/* Never 0. */
uintptr_t vx_thread_id(void);
/* Monotonic and above zero. */
double vx_seconds(void);
/* Above zero, and never the same twice in a process. */
uint64_t vx_next_serial(void);

#endif
