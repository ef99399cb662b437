#include "core/base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* For smaller arrays, the unused part of the last huge page would be too large a fraction. */
constexpr int HUGE_ARRAY_BYTES = 16 << 20;

static void *abort_if_null(void *memory)
{
    if (memory == nullptr) {
        fputs("tracedeck: out of memory\n", stderr);
        abort();
    }
    return memory;
}

static size_t clamp_to_one(size_t size)
{
    return size > 0 ? size : 1;
}

void advise_pages(void *start, size_t size_bytes, int advice)
{
    size_t lead_bytes = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - lead_bytes, lead_bytes + size_bytes, advice);
}

/* Page faults take a tenth of a large analysis unless the pages are huge. The advice covers the
 * whole mapping, since realloc() could not move one that is split. */
static void *advise_huge_pages(void *memory, size_t size_bytes)
{
    if (size_bytes >= HUGE_ARRAY_BYTES)
        advise_pages(memory, malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *xmalloc(size_t size_bytes)
{
    return abort_if_null(malloc(clamp_to_one(size_bytes)));
}

void *xcalloc(size_t count, size_t item_bytes)
{
    void *items = abort_if_null(calloc(clamp_to_one(count), clamp_to_one(item_bytes)));
    return advise_huge_pages(items, count * item_bytes);
}

void *xreallocarray(void *items, size_t count, size_t item_bytes)
{
    items = abort_if_null(reallocarray(items, clamp_to_one(count), clamp_to_one(item_bytes)));
    return advise_huge_pages(items, count * item_bytes);
}

char *xstrdup(const char *text)
{
    return abort_if_null(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return abort_if_null(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = nullptr;
    return abort_if_null(vasprintf(&text, format, arguments) < 0 ? nullptr : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void release_free_memory()
{
    /* A sanitizer replaces malloc, so glibc's would first be set up here, by racing threads. */
#ifndef TRACEDECK_SANITIZED
    malloc_trim(0);
#endif
}
