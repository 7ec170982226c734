/* An OpenCL driver for tests. It forwards to a real one, counts what is alive, and fails on request.
 * Like any driver, it is reached through its platform's dispatch table. */
#include "faults.h"

#include "cl/driver.h"

#include <execinfo.h>
#include <string.h>

atomic_long faults_countdown, faults_live_objects, faults_device_bytes;
long faults_device_limit;
int faults_code;
unsigned faults_cpu_lanes; /* Unless 0, the device claims to be a CPU with vectors of this many floats. */
const char *faults_failed;

static vx_drivers real;
static const vx_platform *chosen;
static const void *table[128];
static struct {
    const void **dispatch;
} platform = {table};

static atomic_int visits[1 << 16]; /* By a hash of the chain of callers. */

void faults_forget_visits(void)
{
    memset(visits, 0, sizeof visits);
}

/* A loop's first and second turns stand for the rest. */
static bool is_repeat(void)
{
    void *callers[20];
    uint64_t hash = 0;
    for (int i = backtrace(callers, 20); i-- > 0;)
        hash = (hash ^ (uintptr_t)callers[i]) * 0x9E3779B97F4A7C15u;
    return visits[hash >> 48]++ >= 2;
}

bool faults_is_due(const char *name)
{
    if (faults_countdown <= 0 || is_repeat() || --faults_countdown != 0)
        return false;
    faults_failed = name;
    return true;
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A wait that fails still ends only once the work has, and an unmap that fails still gives up the mapping. */
static bool fails_late(const char *name)
{
    return starts_with(name, "Finish") || starts_with(name, "Wait") || starts_with(name, "EnqueueUnmap");
}

/* clang-format off */
#define TENTH(a, b, c, d, e, f, g, h, i, j, n, ...) n
#define COUNT(...) TENTH(__VA_ARGS__, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
/* Apply M(type, name) to each of a list of types. The names count down, so that the last is p1. */
#define EACH1(M, t) M(t, p1)
#define EACH2(M, t, ...) M(t, p2), EACH1(M, __VA_ARGS__)
#define EACH3(M, t, ...) M(t, p3), EACH2(M, __VA_ARGS__)
#define EACH4(M, t, ...) M(t, p4), EACH3(M, __VA_ARGS__)
#define EACH5(M, t, ...) M(t, p5), EACH4(M, __VA_ARGS__)
#define EACH6(M, t, ...) M(t, p6), EACH5(M, __VA_ARGS__)
#define EACH7(M, t, ...) M(t, p7), EACH6(M, __VA_ARGS__)
#define EACH8(M, t, ...) M(t, p8), EACH7(M, __VA_ARGS__)
#define EACH9(M, t, ...) M(t, p9), EACH8(M, __VA_ARGS__)
#define EACH10(M, t, ...) M(t, p10), EACH9(M, __VA_ARGS__)
#define DECLARE_ONE(type, name) type name
#define PASS_ONE(type, name) name
#define DECLARE(...) JOIN(EACH, COUNT(__VA_ARGS__))(DECLARE_ONE, __VA_ARGS__)
#define PASS(...) JOIN(EACH, COUNT(__VA_ARGS__))(PASS_ONE, __VA_ARGS__)

/* A function returns its error code, or returns an object and writes the code through its last parameter. */
#define FORWARD(slot, result, name, parameters) \
    static result forward_##name(DECLARE parameters) \
    { \
        const bool fails = !starts_with(#name, "Release") && faults_is_due("cl" #name); \
        const bool returns_code = _Generic((result)0, cl_int: true, default: false); \
        if (!fails || fails_late(#name)) { \
            result answer = chosen->cl.name(PASS parameters); \
            const bool gave_event = starts_with(#name, "Enqueue") && returns_code && !answer && p1; \
            faults_live_objects += (starts_with(#name, "Create") && answer) + gave_event - starts_with(#name, "Release"); \
            if (!fails) \
                return answer; \
        } \
        if (!returns_code) \
            *(cl_int *)(intptr_t)p1 = faults_code; \
        return (result)(intptr_t)(returns_code ? faults_code : 0); \
    }
#define ENTER(slot, result, name, parameters) \
    table[slot] = slots.name ? slots.name : forward_##name;
/* clang-format on */
VX_CL_FUNCTIONS(FORWARD)

static cl_int platform_info(cl_platform_id id, cl_uint what, size_t bytes, void *value, size_t *written)
{
    return forward_GetPlatformInfo(chosen->id, what, bytes, value, written);
}

static cl_int device_ids(cl_platform_id id, cl_ulong type, cl_uint room, cl_device_id *ids, cl_uint *count)
{
    return forward_GetDeviceIDs(chosen->id, type, room, ids, count);
}

static cl_int device_info(cl_device_id id, cl_uint what, size_t bytes, void *value, size_t *written)
{
    const cl_int code = forward_GetDeviceInfo(id, what, bytes, value, written);
    if (faults_cpu_lanes && what == CL_DEVICE_TYPE)
        *(cl_ulong *)value = CL_DEVICE_TYPE_CPU;
    if (faults_cpu_lanes && what == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        *(cl_uint *)value = faults_cpu_lanes;
    return code;
}

static cl_context create_context(const intptr_t *ours, cl_uint count, const cl_device_id *devices,
                                 vx_cl_context_callback callback, void *user, cl_int *code)
{
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)chosen->id, 0};
    return forward_CreateContext(properties, count, devices, callback, user, code);
}

/* As on a GPU, a buffer takes device memory only once it is used, and that is when a full device shows. */
static struct {
    _Atomic(cl_mem) memory;
    long bytes;
} committed[4096];

static bool commit(cl_mem memory)
{
    enum { GET_MEM_OBJECT_INFO = 20, MEM_SIZE = 0x1102 };
    typedef cl_int (*get_info)(cl_mem, cl_uint, size_t, void *, size_t *);
    const size_t count = sizeof committed / sizeof *committed;
    for (size_t i = 0; i < count; i++)
        if (committed[i].memory == memory)
            return true;
    size_t bytes = 0;
    (void)(*(get_info *const *)memory)[GET_MEM_OBJECT_INFO](memory, MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (faults_device_limit && faults_device_bytes + (long)bytes > faults_device_limit)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (atomic_compare_exchange_strong(&committed[i].memory, &(cl_mem){NULL}, memory)) {
            faults_device_bytes += committed[i].bytes = (long)bytes;
            break;
        }
    }
    return true;
}

static cl_int fill(cl_command_queue queue, cl_mem memory, const void *pattern, size_t pattern_bytes,
                   size_t offset, size_t bytes, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    if (!commit(memory))
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return forward_EnqueueFillBuffer(queue, memory, pattern, pattern_bytes, offset, bytes, waits, wait_list,
                                     event);
}

static cl_int release_memory(cl_mem memory)
{
    for (size_t i = 0; i < sizeof committed / sizeof *committed; i++) {
        if (committed[i].memory == memory) {
            faults_device_bytes -= committed[i].bytes;
            committed[i].memory = NULL;
        }
    }
    return forward_ReleaseMemObject(memory);
}

/* Looks in `library` for the platform of this name. */
bool faults_forward_to(const char *library, const char *platform_name)
{
    vx_drivers_add(&real, library);
    for (unsigned i = 0; i < real.count && !chosen; i++) {
        char name[256] = "";
        (void)real.platforms[i].cl.GetPlatformInfo(real.platforms[i].id, CL_PLATFORM_NAME, sizeof name, name,
                                                   NULL);
        if (starts_with(name, platform_name))
            chosen = &real.platforms[i];
    }
    return chosen != NULL;
}

/* A call through an extension's own address would pass this driver by. */
static void *no_extension(cl_platform_id id, const char *name)
{
    (void)id, (void)name;
    return NULL;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *ids, cl_uint *count)
{
    const vx_cl slots = {.GetPlatformInfo = platform_info,
                         .GetDeviceIDs = device_ids,
                         .GetDeviceInfo = device_info,
                         .CreateContext = create_context,
                         .GetExtensionFunctionAddressForPlatform = no_extension,
                         .EnqueueFillBuffer = fill,
                         .ReleaseMemObject = release_memory};
    VX_CL_FUNCTIONS(ENTER)
    *ids = (cl_platform_id)&platform;
    *count = chosen != NULL;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name)
{
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)list_platforms : NULL;
}
