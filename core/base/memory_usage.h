/* The memory that the process uses, and the limits that the system sets on it. Thread-safe. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* 75% of the lowest of the physical memory, the control group's limit and RLIMIT_AS. The rest is
 * for the system, and for allocations between two checks. */
int64_t memory_get_default_limit_bytes();

/* Resident bytes of a child process, without mapped files; 0 if it has exited. */
int64_t memory_get_child_bytes(pid_t pid);
/* The process's resident bytes without mapped files, plus `reserved_bytes`, as a fraction of
 * `limit_bytes`. Under RLIMIT_AS, the fraction of the usable address space if that is higher. */
double memory_get_load(int64_t limit_bytes, int64_t reserved_bytes);

/* Call before the first thread starts. Under RLIMIT_AS it saves address space: by default each
 * thread maps 8 MB for its stack and 64 MB for a malloc arena. */
void memory_configure_address_space();
