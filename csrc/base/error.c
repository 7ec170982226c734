#include "base/error.h"

#include "base/thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Asking may have to wait for the interpreter's lock, so short jobs never do. */
static const double POLL_INTERVAL_SECONDS = 0.02;

void vx_error_set(vx_error *error, vx_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): misreported when several files share a run. */
    (void)vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
    error->status = status;
}

void vx_error_clear(vx_error *error)
{
    free(error->log);
    error->log = NULL;
    error->message[0] = '\0';
    error->status = VX_OK;
}

vx_status vx_error_move(vx_error *to, vx_error *from)
{
    vx_error_clear(to);
    vx_error_set(to, from->status, "%s", from->message);
    to->log = from->log;
    from->log = NULL;
    return to->status;
}

vx_status vx_poll(vx_error *error)
{
    if (!error->interrupted)
        return VX_OK;
    const double now = vx_seconds();
    if (now < error->next_poll)
        return VX_OK;
    const bool first = error->next_poll == 0;
    error->next_poll = now + POLL_INTERVAL_SECONDS;
    if (!first && error->interrupted(error->caller))
        return VX_FAIL(error, VX_ERROR_CALLER, "interrupted");
    return VX_OK;
}
