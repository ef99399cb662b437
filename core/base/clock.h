/* The clock for timeouts and delays. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Never decreases; its epoch is arbitrary. */
static inline int64_t get_monotonic_ms()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The CLOCK_MONOTONIC time after `delay_ms`, for pthread_cond_clockwait() and sem_clockwait(). */
static inline struct timespec get_monotonic_deadline(int64_t delay_ms)
{
    int64_t end_ms = get_monotonic_ms() + delay_ms;
    return (struct timespec){.tv_sec = end_ms / 1000, .tv_nsec = end_ms % 1000 * 1000000};
}
