/* Stands between the extension, and nothing else in the process, and the C library's allocators. */
#include "faults.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

atomic_long faults_live_blocks;

static void *counted(void *block)
{
    faults_live_blocks += block != NULL;
    return block;
}

static void *test_malloc(size_t bytes)
{
    return faults_is_due("malloc") ? NULL : counted(malloc(bytes));
}

static void *test_calloc(size_t count, size_t bytes)
{
    return faults_is_due("calloc") ? NULL : counted(calloc(count, bytes));
}

static void *test_realloc(void *block, size_t bytes)
{
    return faults_is_due("realloc") ? NULL : block ? realloc(block, bytes) : counted(malloc(bytes));
}

static void test_free(void *block)
{
    faults_live_blocks -= block != NULL;
    free(block);
}

static void *test_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    return faults_is_due("mmap") ? MAP_FAILED
                                 : counted(mmap(address, bytes, protection, flags, file, offset));
}

static int test_munmap(void *address, size_t bytes)
{
    faults_live_blocks--;
    return munmap(address, bytes);
}

static int test_pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
                               void *argument)
{
    return faults_is_due("pthread_create") ? 1 : pthread_create(thread, options, run, argument);
}

static const struct {
    const char *name;
    void *function;
} replacements[] = {{"malloc", test_malloc},
                    {"calloc", test_calloc},
                    {"realloc", test_realloc},
                    {"free", test_free},
                    {"mmap", test_mmap},
                    {"munmap", test_munmap},
                    {"pthread_create", test_pthread_create}};

static uintptr_t dynamic_entry(const struct link_map *library, long tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void redirect(const struct link_map *library, long table_tag, long size_tag)
{
    const Elf64_Rela *imports = (const Elf64_Rela *)dynamic_entry(library, table_tag);
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_entry(library, DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(library, DT_STRTAB);
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof *imports; i++) {
        for (size_t k = 0; k < sizeof replacements / sizeof *replacements; k++) {
            const uintptr_t place = library->l_addr + imports[i].r_offset;
            if (strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, replacements[k].name) == 0 &&
                mprotect((void *)(place / page * page), page, PROT_READ | PROT_WRITE) == 0)
                *(void **)place = replacements[k].function;
        }
    }
}

/* Rewrites the global offset table of a library that is loaded. */
bool faults_watch_allocations(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    struct link_map *library = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library) != 0)
        return false;
    redirect(library, DT_JMPREL, DT_PLTRELSZ);
    redirect(library, DT_RELA, DT_RELASZ);
    return true;
}
