#include "core/db/encoding/busy_time.h"

void busy_intervals_add(struct busy_intervals *intervals, enum gpu_class class, int64_t start_ns,
                        int64_t end_ns)
{
    interval_union_add(&intervals->by_class[class], start_ns, end_ns);
    interval_union_add(&intervals->all, start_ns, end_ns);
    if (class != GPU_COPY)
        interval_union_add(&intervals->without_copies, start_ns, end_ns);
}

struct busy_time busy_intervals_measure(const struct busy_intervals *intervals, int64_t start_ns,
                                        int64_t end_ns)
{
    int64_t class_ns[GPU_CLASS_COUNT];
    for (enum gpu_class class = 0; class < GPU_CLASS_COUNT; class++)
        class_ns[class] =
            interval_union_get_overlap_ns(&intervals->by_class[class], start_ns, end_ns);
    int64_t without_copies_ns =
        interval_union_get_overlap_ns(&intervals->without_copies, start_ns, end_ns);
    int64_t busy_ns = interval_union_get_overlap_ns(&intervals->all, start_ns, end_ns);
    return (struct busy_time){
        .computation_ns = class_ns[GPU_COMPUTE],
        .exposed_comm_ns = without_copies_ns - class_ns[GPU_COMPUTE],
        .exposed_memcpy_ns = busy_ns - without_copies_ns,
        .busy_ns = busy_ns,
        .comm_ns = class_ns[GPU_COMMUNICATION],
        .memcpy_ns = class_ns[GPU_COPY],
    };
}

void busy_intervals_free(struct busy_intervals *intervals)
{
    for (enum gpu_class class = 0; class < GPU_CLASS_COUNT; class++)
        ARRAY_FREE(intervals->by_class[class]);
    ARRAY_FREE(intervals->without_copies);
    ARRAY_FREE(intervals->all);
}
