#include "core/db/encoding/timeline_slice.h"

#include "core/base/leb128.h"

constexpr int KIND_MASK = 0x0f;
constexpr int CLASS_SHIFT = 4;
constexpr int CLASS_MASK = 0x03;
constexpr int IS_RUN = 0x40;
constexpr int MAX_PACKED_BYTES = 1 + 7 * LEB128_MAX_BYTES;

void slices_append(slice_array *slices, const struct slice *next, int level)
{
    if (slices->count == 0 || slices_merge_level(&ARRAY_LAST(*slices), next) > level) {
        ARRAY_PUSH(*slices, *next);
        return;
    }
    struct slice *run = &ARRAY_LAST(*slices);
    run->end_ns = next->end_ns;
    run->busy_ns += next->busy_ns;
    run->count += next->count;
    if (next->longest_ns > run->longest_ns) {
        run->longest_ns = next->longest_ns;
        run->node = next->node;
        run->name = next->name;
        run->kind = next->kind;
        run->class = next->class;
    }
}

void slice_pack(struct buffer *packed, const struct slice *previous, const struct slice *slice)
{
    bool is_run = slice->count > 1;
    uint8_t *first = (uint8_t *)buffer_reserve(packed, MAX_PACKED_BYTES);
    uint8_t *out = first;
    *out++ = slice->kind | slice->class << CLASS_SHIFT | (is_run ? IS_RUN : 0);
    out = leb128_write(out, slice->start_ns - previous->start_ns);
    out = leb128_write(out, slice->end_ns - slice->start_ns);
    out = leb128_write(out, slice->name);
    out = leb128_write(out, slice->node - previous->node);
    if (is_run) {
        out = leb128_write(out, slice->count);
        out = leb128_write(out, slice->busy_ns);
        out = leb128_write(out, slice->longest_ns);
    }
    packed->length += out - first;
}

static inline uint64_t take_number(struct slice_unpacker *unpacker)
{
    return leb128_read(&unpacker->next, unpacker->end);
}

bool slice_unpack(struct slice_unpacker *unpacker)
{
    if (unpacker->next == unpacker->end)
        return false;
    struct slice *slice = &unpacker->slice;
    uint8_t header = *unpacker->next++;
    slice->kind = header & KIND_MASK;
    slice->class = header >> CLASS_SHIFT & CLASS_MASK;
    slice->start_ns = (int64_t)(slice->start_ns + take_number(unpacker));
    uint64_t duration_ns = take_number(unpacker);
    slice->end_ns = (int64_t)(slice->start_ns + duration_ns);
    slice->name = (uint32_t)take_number(unpacker);
    slice->node += (uint32_t)take_number(unpacker);

    bool is_run = header & IS_RUN;
    slice->count = is_run ? (uint32_t)take_number(unpacker) : 1;
    slice->busy_ns = (int64_t)(is_run ? take_number(unpacker) : duration_ns);
    slice->longest_ns = (int64_t)(is_run ? take_number(unpacker) : duration_ns);
    return true;
}
