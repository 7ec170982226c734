#include "base/memory.h"

#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

static void *refuse(size_t bytes, vx_error *error)
{
    vx_error_set(error, VX_ERROR_MEMORY, "the system refused %zu bytes of host memory", bytes);
    return NULL;
}

void *vx_allocate(size_t count, size_t item_bytes, vx_error *error)
{
    const size_t bytes = vx_times(count, item_bytes);
    void *memory = bytes < SIZE_MAX / 2 ? calloc(bytes ? bytes : 1, 1) : NULL;
    return memory ? memory : refuse(bytes, error);
}

void *vx_pages_allocate(size_t bytes, vx_error *error)
{
#ifdef _WIN32
    void *pages = VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    return pages ? pages : refuse(bytes, error);
#else
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return refuse(bytes, error);
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * VX_MIB)
        (void)madvise(pages, bytes, MADV_HUGEPAGE); /* Only a hint. */
#endif
    return pages;
#endif
}

void vx_pages_free(void *pages, size_t bytes)
{
    if (!pages)
        return;
#ifdef _WIN32
    (void)bytes;
    VirtualFree(pages, 0, MEM_RELEASE);
#else
    (void)munmap(pages, bytes);
#endif
}
