/* Finds OpenCL platforms at run time: through the system's ICD loader, and in drivers opened directly. */
#ifndef VX_CL_DRIVER_H
#define VX_CL_DRIVER_H

#include "cl/api.h"

typedef struct {
    cl_platform_id id;
    vx_cl cl;
} vx_platform;

enum { VX_MAX_PLATFORMS = 16 };

typedef struct {
    vx_platform platforms[VX_MAX_PLATFORMS];
    unsigned count;
    char notes[2048]; /* One line for each library that was tried and gave nothing, with the reason. */
} vx_drivers;

/* Adds the platforms of an ICD loader or of a driver, unless they are known. Libraries stay loaded. */
void vx_drivers_add(vx_drivers *drivers, const char *library);

typedef void (*vx_any_function)(void);
/* ISO C has no cast between object and function pointers. */
vx_any_function vx_as_function(void *address);

#endif
