#include "core/base/memory_usage.h"

#include "core/base/array.h"
#include "core/base/text.h"

#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int64_t USABLE_PERCENT = 75;
constexpr int64_t MAX_ADDRESS_SPACE_PERCENT = 95;
constexpr size_t SMALL_STACK_BYTES = 1 << 20;

/* Parses the first `count` numbers of the file. Those that it lacks are 0. */
static void read_numbers(const char *path, int64_t *numbers, size_t count)
{
    char line[256] = "";
    SCOPED_FILE FILE *file = fopen(path, "re");
    if (file != nullptr && fgets(line, sizeof(line), file) == nullptr)
        line[0] = '\0';
    char *next = line;
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoll(next, &next, 10);
}

struct usage {
    int64_t mapped_bytes;
    int64_t private_bytes; /* resident, without mapped files, which the system can reclaim */
};

static struct usage read_usage(const char *statm_path)
{
    int64_t pages[3]; /* mapped, resident, and resident in mapped files */
    read_numbers(statm_path, pages, COUNT_OF(pages));
    int64_t page_bytes = sysconf(_SC_PAGESIZE);
    return (struct usage){pages[0] * page_bytes, (pages[1] - pages[2]) * page_bytes};
}

/* INT64_MAX without a limit. */
static int64_t get_address_space_limit_bytes()
{
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < INT64_MAX;
    return is_limited ? (int64_t)limit.rlim_cur : INT64_MAX;
}

static int64_t apply_limit_file(int64_t size_bytes, const char *limit_path)
{
    int64_t limit_bytes;
    read_numbers(limit_path, &limit_bytes, 1);
    return limit_bytes > 0 ? min_i64(size_bytes, limit_bytes) : size_bytes;
}

/* The limits of all ancestors of the control group `group` apply too. */
static int64_t apply_cgroup_limits(int64_t size_bytes, const char *root, char *group,
                                   const char *file_name)
{
    for (char *end = group + strcspn(group, "\n"); end != nullptr; end = strrchr(group, '/')) {
        *end = '\0';
        SCOPED_FREE char *path = xasprintf("%s%s/%s", root, group, file_name);
        size_bytes = apply_limit_file(size_bytes, path);
    }
    return size_bytes;
}

static int64_t get_system_limit_bytes()
{
    int64_t size_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    size_bytes = min_i64(size_bytes, get_address_space_limit_bytes());
    SCOPED_FILE FILE *groups = fopen("/proc/self/cgroup", "re");
    if (groups == nullptr)
        return size_bytes;
    for (char line[PATH_MAX]; fgets(line, sizeof(line), groups) != nullptr;) {
        char *version_1 = strstr(line, ":memory:");
        if (text_starts_with(line, "0::"))
            size_bytes = apply_cgroup_limits(size_bytes, "/sys/fs/cgroup", line + strlen("0::"),
                                             "memory.max");
        else if (version_1 != nullptr)
            size_bytes =
                apply_cgroup_limits(size_bytes, "/sys/fs/cgroup/memory",
                                    version_1 + strlen(":memory:"), "memory.limit_in_bytes");
    }
    return size_bytes;
}

int64_t memory_get_default_limit_bytes()
{
    return get_system_limit_bytes() / 100 * USABLE_PERCENT;
}

int64_t memory_get_child_bytes(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    return read_usage(path).private_bytes;
}

double memory_get_load(int64_t limit_bytes, int64_t reserved_bytes)
{
    struct usage usage = read_usage("/proc/self/statm");
    double load = (double)(usage.private_bytes + reserved_bytes) / (double)limit_bytes;
    int64_t address_space_bytes = get_address_space_limit_bytes();
    if (address_space_bytes == INT64_MAX)
        return load;
    /* Free heap blocks stay mapped, and malloc reuses them. */
    int64_t mapped_bytes = usage.mapped_bytes - (int64_t)mallinfo2().fordblks;
    int64_t percent_bytes = address_space_bytes / 100;
    int64_t usable_bytes = min_i64(max_i64(limit_bytes, percent_bytes * USABLE_PERCENT),
                                   percent_bytes * MAX_ADDRESS_SPACE_PERCENT);
    return fmax(load, (double)(mapped_bytes + reserved_bytes) / (double)usable_bytes);
}

void memory_configure_address_space()
{
    if (get_address_space_limit_bytes() == INT64_MAX)
        return;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}
