#include "core/capture/matching/collective.h"

struct collective_extent collective_get_extent(const struct capture *capture,
                                               const struct collective *collective)
{
    struct collective_extent extent = {nullptr,   nullptr,   INT64_MAX, INT64_MIN,
                                       INT64_MAX, INT64_MIN, INT64_MAX};
    extent.first = extent.last = get_participant(capture, collective, 0);
    for (uint32_t i = 0; i < range_count(collective->participants); i++) {
        const struct call *call = get_participant(capture, collective, i);
        int64_t start_ns = get_corrected_start_ns(capture, call);
        if (start_ns <= extent.first_start_ns) {
            extent.first = call;
            extent.first_start_ns = start_ns;
        }
        if (start_ns > extent.last_start_ns) {
            extent.last = call;
            extent.last_start_ns = start_ns;
        }
        extent.first_end_ns = min_i64(extent.first_end_ns, get_corrected_end_ns(capture, call));
        extent.last_end_ns = max_i64(extent.last_end_ns, get_corrected_end_ns(capture, call));
        extent.shortest_ns = min_i64(extent.shortest_ns, get_call_duration_ns(call));
    }
    return extent;
}

bool collective_is_transfer(const struct capture *capture, const struct collective *collective)
{
    return collective->channel == NO_ID || capture->channels.items[collective->channel].is_pair;
}

int64_t collective_get_expected_count(const struct capture *capture,
                                      const struct collective *collective)
{
    if (collective_is_transfer(capture, collective))
        return 2;
    return capture->groups.items[get_participant(capture, collective, 0)->group].size;
}

const struct call *collective_find_call(const struct capture *capture,
                                        const struct collective *collective, uint32_t rank)
{
    for (uint32_t i = 0; i < range_count(collective->participants); i++) {
        if (get_participant(capture, collective, i)->rank == rank)
            return get_participant(capture, collective, i);
    }
    return nullptr;
}

bool collective_blocks_all_ranks(const struct capture *capture, const struct collective *collective)
{
    for (uint32_t i = 0; i < range_count(collective->participants); i++) {
        const struct call *call = get_participant(capture, collective, i);
        if (call->unoverlapped_ns < get_call_duration_ns(call) - get_call_duration_ns(call) / 10)
            return false;
    }
    return true;
}
