#include "base/thread.h"

#include "base/memory.h"

typedef struct {
    void (*work)(void *, unsigned);
    void *context;
    unsigned index;
} task;

#ifdef _WIN32
#include <windows.h>

typedef HANDLE thread;

void vx_mutex_init(vx_mutex *mutex)
{
    InitializeSRWLock((SRWLOCK *)mutex);
}

void vx_lock(vx_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void vx_unlock(vx_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

static DWORD WINAPI run_task(void *argument)
{
    const task *job = argument;
    job->work(job->context, job->index);
    return 0;
}

static bool start_thread(thread *handle, task *job)
{
    *handle = CreateThread(NULL, 0, run_task, job, 0, NULL);
    return *handle != NULL;
}

static void join_thread(thread handle)
{
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
}

static long usable_cores(void)
{
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return (long)system.dwNumberOfProcessors;
}

long vx_process_id(void)
{
    return (long)GetCurrentProcessId();
}

uintptr_t vx_thread_id(void)
{
    return GetCurrentThreadId();
}

double vx_seconds(void)
{
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

#else
#include <sched.h>
#include <time.h>
#include <unistd.h>

typedef pthread_t thread;

void vx_mutex_init(vx_mutex *mutex)
{
    (void)pthread_mutex_init(mutex, NULL);
}

void vx_lock(vx_mutex *mutex)
{
    (void)pthread_mutex_lock(mutex);
}

void vx_unlock(vx_mutex *mutex)
{
    (void)pthread_mutex_unlock(mutex);
}

static void *run_task(void *argument)
{
    const task *job = argument;
    job->work(job->context, job->index);
    return NULL;
}

static bool start_thread(thread *handle, task *job)
{
    return pthread_create(handle, NULL, run_task, job) == 0;
}

static void join_thread(thread handle)
{
    (void)pthread_join(handle, NULL);
}

static long usable_cores(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

static long process_id; /* 0 if a fork would go unnoticed. */

static void note_process(void)
{
    process_id = (long)getpid();
}

static void watch_forks(void)
{
    if (pthread_atfork(NULL, NULL, note_process) == 0)
        note_process();
}

/* Asked at every use of a device, where a system call would add a quarter to a launch. */
long vx_process_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, watch_forks);
    return process_id ? process_id : (long)getpid();
}

uintptr_t vx_thread_id(void)
{
    return (uintptr_t)pthread_self();
}

double vx_seconds(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
#endif

unsigned vx_core_count(void)
{
    const long cores = usable_cores();
    return (unsigned)VX_CLAMP(cores, 1, VX_MAX_THREADS);
}

void vx_run_threads(unsigned count, void (*work)(void *, unsigned), void *context)
{
    thread handles[VX_MAX_THREADS];
    task tasks[VX_MAX_THREADS];
    bool started[VX_MAX_THREADS] = {false};
    for (unsigned i = 1; i < count && i < VX_MAX_THREADS; i++) {
        tasks[i] = (task){work, context, i};
        started[i] = start_thread(&handles[i], &tasks[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        if (i < VX_MAX_THREADS && started[i])
            join_thread(handles[i]);
        else
            work(context, i);
    }
}

typedef struct {
    void (*work)(void *, unsigned, size_t, size_t);
    void *context;
    size_t count, share;
} ranges;

static void run_range(void *context, unsigned index)
{
    const ranges *job = context;
    job->work(job->context, index, index * job->share, VX_MIN((index + 1) * job->share, job->count));
}

void vx_run_ranges(size_t count, size_t item_bytes, void (*work)(void *, unsigned, size_t, size_t),
                   void *context)
{
    if (count == 0 || item_bytes == 0)
        return;
    const size_t worth = vx_times(count, item_bytes) / (2 * VX_MIB);
    const size_t cores = worth > 1 ? vx_core_count() : 1;
    ranges job = {work, context, count, vx_ceil_div(count, VX_CLAMP(worth, 1, VX_MIN(cores, 8)))};
    vx_run_threads((unsigned)vx_ceil_div(count, job.share), run_range, &job);
}

uint64_t vx_next_serial(void)
{
    static vx_mutex lock = VX_MUTEX_INIT;
    static uint64_t last;
    vx_lock(&lock);
    const uint64_t serial = ++last;
    vx_unlock(&lock);
    return serial;
}
