#include "base/thread.h"

#include "base/memory.h"

typedef struct task task;
static void serve(task *job);

#ifdef _WIN32
#include <windows.h>

typedef CONDITION_VARIABLE condition;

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

static void condition_init(condition *change)
{
    InitializeConditionVariable(change);
}

static void condition_end(condition *change)
{
}

static void announce(condition *change)
{
    WakeConditionVariable(change);
}

/* False after a second without news. */
static bool await(condition *change, vx_mutex *mutex)
{
    return SleepConditionVariableSRW(change, (SRWLOCK *)mutex, 1000, 0);
}

static DWORD WINAPI run_thread(void *job)
{
    serve(job);
    return 0;
}

static bool start_thread(task *job)
{
    HANDLE handle = CreateThread(NULL, 0, run_thread, job, 0, NULL);
    if (handle)
        CloseHandle(handle);
    return handle != NULL;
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

typedef pthread_cond_t condition;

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

static void condition_init(condition *change)
{
    (void)pthread_cond_init(change, NULL);
}

static void condition_end(condition *change)
{
    (void)pthread_cond_destroy(change);
}

static void announce(condition *change)
{
    (void)pthread_cond_signal(change);
}

static bool await(condition *change, vx_mutex *mutex)
{
    struct timespec deadline;
    (void)clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_cond_timedwait(change, mutex, &deadline) == 0;
}

static void *run_thread(void *job)
{
    serve(job);
    return NULL;
}

static bool start_thread(task *job)
{
    pthread_t handle;
    if (pthread_create(&handle, NULL, run_thread, job) != 0)
        return false;
    (void)pthread_detach(handle);
    return true;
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

static void forget_workers(void);

static void note_process(void)
{
    process_id = (long)getpid();
    forget_workers();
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

struct task {
    void (*work)(void *, unsigned);
    void *context;
    unsigned index;
    unsigned *unfinished;
    condition *all_finished;
};

typedef struct worker {
    condition has_job;
    task *job;
    struct worker *next;
} worker;

/* Starting threads takes as long as copying several megabytes, so each waits a second for more work. */
static struct {
    vx_mutex lock;
    worker *idle;
} pool = {VX_MUTEX_INIT, NULL};

#ifndef _WIN32
static void forget_workers(void)
{
    vx_mutex_init(&pool.lock);
    pool.idle = NULL;
}
#endif

static void serve(task *job)
{
    worker self = {.job = job};
    condition_init(&self.has_job);
    for (bool goes_on = true; goes_on;) {
        self.job->work(self.job->context, self.job->index);
        vx_lock(&pool.lock);
        if (--*self.job->unfinished == 0)
            announce(self.job->all_finished);
        self.job = NULL, self.next = pool.idle, pool.idle = &self;
        while (!self.job && await(&self.has_job, &pool.lock)) {
        }
        goes_on = self.job != NULL;
        worker **link = &pool.idle;
        while (!goes_on && *link != &self)
            link = &(*link)->next;
        if (!goes_on)
            *link = self.next;
        vx_unlock(&pool.lock);
    }
    condition_end(&self.has_job);
}

static bool hand_over(task *job)
{
    vx_lock(&pool.lock);
    worker *idle = pool.idle;
    if (idle) {
        pool.idle = idle->next;
        idle->job = job;
        announce(&idle->has_job);
    }
    const bool is_taken = idle || start_thread(job);
    *job->unfinished += is_taken;
    vx_unlock(&pool.lock);
    return is_taken;
}

void vx_run_threads(unsigned count, void (*work)(void *, unsigned), void *context)
{
    task tasks[VX_MAX_THREADS];
    bool is_taken[VX_MAX_THREADS] = {false};
    unsigned unfinished = 0;
    condition all_finished;
    condition_init(&all_finished);
    (void)vx_process_id(); /* From its first call on, a forked child forgets the workers. */
    for (unsigned i = 1; i < count && i < VX_MAX_THREADS; i++) {
        tasks[i] = (task){work, context, i, &unfinished, &all_finished};
        is_taken[i] = hand_over(&tasks[i]);
    }
    for (unsigned i = 0; i < count; i++)
        if (i >= VX_MAX_THREADS || !is_taken[i])
            work(context, i);
    vx_lock(&pool.lock);
    while (unfinished > 0)
        (void)await(&all_finished, &pool.lock);
    vx_unlock(&pool.lock);
    condition_end(&all_finished);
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
