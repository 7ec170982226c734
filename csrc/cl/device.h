/* The process's OpenCL devices. They live until it ends, and every call here is thread-safe. */
#ifndef VX_CL_DEVICE_H
#define VX_CL_DEVICE_H

#include "base/error.h"
#include "base/thread.h"
#include "cl/api.h"

typedef enum { VX_GPU, VX_ACCELERATOR, VX_CPU } vx_device_kind;

typedef struct {
    char name[256], platform[128], vendor[128], driver[128];
    char bus_address[24]; /* PCI domain:bus:device, or empty where the driver does not tell. */
    vx_device_kind kind;
    uint32_t compute_units, clock_mhz;
    uint32_t lanes; /* VX_LANES of kernels/lanes.h: 1, 8 or 16. */
    uint64_t global_memory, max_allocation, local_memory, cache_size; /* bytes */
    size_t max_group_size;
    bool has_double, is_nvidia;
    bool shares_memory; /* Kernels run on host memory in place. */
} vx_device_info;

/* Engines read `info`. The rest belongs to csrc/cl. */
typedef struct vx_device {
    vx_device_info info;
    unsigned index;
    const vx_cl *cl;
    cl_platform_id platform;
    cl_device_id id;

    vx_mutex build_lock; /* Held while opening and compiling; taken before `lock`. */
    vx_mutex map_lock;   /* Held while a buffer is mapped: PoCL mixes up two threads' maps of one. */
    vx_mutex lock;       /* Guards the fields below; never held while waiting. */
    cl_context context;
    cl_command_queue queue;          /* In order: work runs in the order of the calls, from any thread. */
    cl_command_queue transfer_queue; /* For mapping pinned memory without waiting for kernels. */
    struct vx_cached_program *programs;
    struct vx_idle_buffer *idle_buffers;
    struct vx_host_block *host_blocks;
    struct vx_profile *profile;
    uint64_t bytes_in_use, bytes_idle;
} vx_device;

enum { VX_MAX_DEVICES = 16 };

/* Loads the libraries and lists their devices. Only the first call in a process does any work.
 * `notes` gets a "library<tab>reason" line for each library that gave nothing. */
vx_status vx_devices_find(const char *const *libraries, size_t library_count, unsigned *count,
                          const char **notes, vx_error *error);
/* NULL past the last device. */
vx_device *vx_device_at(size_t index);

/* Makes the context and queues on first use. Every call that queues work goes through this. */
vx_status vx_device_open(vx_device *device, vx_error *error);
/* Starts the queued work. */
vx_status vx_device_flush(vx_device *device, vx_error *error);
/* Waits for all queued work. */
vx_status vx_device_finish(vx_device *device, vx_error *error);
/* For the end of the process: waits for builds and queued work, and holds off all further calls for good.
 * A driver's compiler crashes if the process's exit handlers tear it down while it runs. */
void vx_devices_halt(void);
/* True in a child forked after a driver was loaded. Its threads are gone, so any OpenCL call may hang. */
bool vx_devices_forked(void);

/* Turns the result of an OpenCL call into a status whose message names the call and the device. */
vx_status vx_cl_check(const vx_device *device, cl_int code, const char *call, vx_error *error);
#define VX_CL(device, error, name, ...)                                                                      \
    vx_cl_check(device, (device)->cl->name(__VA_ARGS__), "cl" #name, error)

#endif
