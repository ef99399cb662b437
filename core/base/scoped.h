/* Cleanup at the end of a variable's scope, in reverse order of declaration. A scoped variable is
 * initialised in its declaration. A returned expression is evaluated before the cleanup runs. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Calls `release(&variable)`, as in `SCOPED(buffer_free) struct buffer text = {};`. */
#define SCOPED(release) [[gnu::cleanup(release), maybe_unused]]

/* Defines `release##_scoped` for a pointer variable; it skips nullptr. */
#define DEFINE_POINTER_CLEANUP(type, release)           \
    static inline void release##_scoped(type **pointer) \
    {                                                   \
        if (*pointer != nullptr)                        \
            release(*pointer);                          \
    }

/* Calls `release(variable)`, as in `SCOPED_POINTER(trace_free) struct trace *trace = ...;`. */
#define SCOPED_POINTER(release) SCOPED(release##_scoped)

/* Moves ownership out of a scoped pointer variable, and leaves nullptr in it. */
#define TAKE_POINTER(variable)                \
    ({                                        \
        typeof(variable) taken_ = (variable); \
        (variable) = nullptr;                 \
        taken_;                               \
    })

static inline void free_leading_pointer(const void *variable)
{
    void *pointer;
    memcpy(&pointer, variable, sizeof(pointer));
    free(pointer);
}

/* For a pointer from malloc(), or for an ARRAY, whose first member is one. */
#define SCOPED_FREE SCOPED(free_leading_pointer)

/* Only for reading: the result of fclose() is lost. */
DEFINE_POINTER_CLEANUP(FILE, fclose)
#define SCOPED_FILE SCOPED_POINTER(fclose)

static inline void close_descriptor(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

#define SCOPED_DESCRIPTOR SCOPED(close_descriptor)

DEFINE_POINTER_CLEANUP(pthread_mutex_t, pthread_mutex_unlock)

/* Locks `mutex` until the end of the scope. */
#define SCOPED_LOCK(mutex)                                                        \
    SCOPED_POINTER(pthread_mutex_unlock) pthread_mutex_t *locked_mutex = (mutex); \
    pthread_mutex_lock(locked_mutex)
