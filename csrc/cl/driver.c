#include "cl/driver.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef cl_int(VX_CL_CALL *list_platforms)(cl_uint, cl_platform_id *, cl_uint *);

#ifdef _WIN32
#include <windows.h>

static void *open_library(const char *name, const char **reason)
{
    wchar_t wide[4096];
    *reason = "cannot be loaded";
    if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, 4096))
        return NULL;
    const DWORD beside_it = strpbrk(name, "\\/") ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
    return LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside_it);
}

static void *find_symbol(void *library, const char *name)
{
    return (void *)GetProcAddress(library, name);
}
#else
#include <dlfcn.h>

static void *open_library(const char *name, const char **reason)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    *reason = library ? NULL : dlerror();
    return library;
}

static void *find_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}
#endif

vx_any_function vx_as_function(void *address)
{
    vx_any_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

/* cl_khr_icd: a driver that does not export the API hands out its platforms through this function. */
static list_platforms find_driver_list(void *library)
{
    typedef void *(VX_CL_CALL * find_extension)(const char *);
    const find_extension find =
        (find_extension)vx_as_function(find_symbol(library, "clGetExtensionFunctionAddress"));
    return find ? (list_platforms)vx_as_function(find("clIcdGetPlatformIDsKHR")) : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a type. */
#define FROM_EXPORTS(slot, result, name, parameters)                                                         \
    cl->name = (result(VX_CL_CALL *) parameters)vx_as_function(find_symbol(library, "cl" #name));            \
    complete = complete && cl->name;
#define FROM_TABLE(slot, result, name, parameters)                                                           \
    cl->name = (result(VX_CL_CALL *) parameters)table[slot];                                                 \
    complete = complete && cl->name;
/* NOLINTEND(bugprone-macro-parentheses) */

static bool bind_exports(void *library, vx_cl *cl)
{
    bool complete = find_symbol(library, "clGetPlatformIDs") != NULL;
    VX_CL_FUNCTIONS(FROM_EXPORTS)
    return complete;
}

/* cl_khr_icd: every object starts with a pointer to its driver's dispatch table. */
static bool bind_dispatch_table(cl_platform_id platform, vx_cl *cl)
{
    const vx_any_function *table = *(const vx_any_function *const *)platform;
    bool complete = true;
    VX_CL_FUNCTIONS(FROM_TABLE)
    return complete;
}

static bool is_known(const vx_drivers *drivers, cl_platform_id id)
{
    for (unsigned i = 0; i < drivers->count; i++)
        if (drivers->platforms[i].id == id)
            return true;
    return false;
}

/* The reason why the library gave no platform, or NULL. */
static const char *add_platforms(vx_drivers *drivers, const char *name)
{
    const char *reason = NULL;
    void *library = open_library(name, &reason);
    if (!library)
        return reason ? reason : "cannot be loaded";

    vx_cl cl;
    const bool exports_all = bind_exports(library, &cl);
    const list_platforms list = exports_all
                                    ? (list_platforms)vx_as_function(find_symbol(library, "clGetPlatformIDs"))
                                    : find_driver_list(library);
    if (!list)
        return "is not an OpenCL 1.2 library";

    cl_platform_id ids[VX_MAX_PLATFORMS];
    cl_uint count = 0;
    if (list(VX_MAX_PLATFORMS, ids, &count) != CL_SUCCESS || count == 0)
        return "lists no platform";
    for (cl_uint i = 0; i < count && i < VX_MAX_PLATFORMS && drivers->count < VX_MAX_PLATFORMS; i++) {
        if (is_known(drivers, ids[i]))
            continue;
        if (!exports_all && !bind_dispatch_table(ids[i], &cl))
            return "lacks part of OpenCL 1.2";
        drivers->platforms[drivers->count++] = (vx_platform){ids[i], cl};
    }
    return NULL;
}

void vx_drivers_add(vx_drivers *drivers, const char *library)
{
    const char *reason = add_platforms(drivers, library);
    const size_t used = strlen(drivers->notes);
    if (reason)
        (void)snprintf(drivers->notes + used, sizeof drivers->notes - used, "%s\t%s\n", library, reason);
}
