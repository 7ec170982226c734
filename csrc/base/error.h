/* How a core call reports to its caller. The core never prints, exits or aborts. */
#ifndef VX_BASE_ERROR_H
#define VX_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    VX_OK = 0,
    VX_ERROR_VALUE,
    VX_ERROR_TYPE,
    VX_ERROR_MEMORY,
    VX_ERROR_DEVICE,
    VX_ERROR_BUILD,
    VX_ERROR_CALLER /* One of the caller's callbacks failed, and the caller knows why. */
} vx_status;

typedef struct {
    vx_status status;
    char message[1024];
    char warning[512]; /* Trouble that the call recovered from, or empty. */
    char *log;         /* The compiler's output after VX_ERROR_BUILD; owned. */

    /* Asked between the steps of a long job, on the calling thread only. May be NULL. */
    bool (*interrupted)(void *caller);
    void *caller;
    double next_poll; /* vx_seconds() */

    bool refuses_builds; /* There is no time to compile: a kernel that is not ready gives VX_ERROR_BUILD. */
    bool needed_build;   /* Set when a kernel was not ready. */
} vx_error;

#if defined(__GNUC__) && !defined(_WIN32)
#define VX_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define VX_PRINTF(text, first)
#endif

void vx_error_set(vx_error *error, vx_status status, const char *format, ...) VX_PRINTF(3, 4);
void vx_error_clear(vx_error *error);
/* Hands a worker thread's failure, log included, to the caller's error. */
vx_status vx_error_move(vx_error *to, vx_error *from);

/* Records a failure and yields its status. A macro, so that analysers see the value. */
#define VX_FAIL(error, status, ...) (vx_error_set(error, status, __VA_ARGS__), (status))

/* For functions with a `status` variable and one `done:` clean-up. */
#define VX_TRY(call)                                                                                         \
    do {                                                                                                     \
        status = (call);                                                                                     \
        if (status != VX_OK)                                                                                 \
            goto done;                                                                                       \
    } while (0)

/* For functions with nothing to clean up. */
#define VX_CHECK(call)                                                                                       \
    do {                                                                                                     \
        const vx_status checked = (call);                                                                    \
        if (checked != VX_OK)                                                                                \
            return checked;                                                                                  \
    } while (0)

/* VX_ERROR_CALLER once the caller wants to stop (Ctrl-C). Cheap enough for every launch. */
vx_status vx_poll(vx_error *error);

#endif
