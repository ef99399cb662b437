#include "tests/unit/xplane_sample.h"

#include "core/codec/protobuf_writer.h"
#include "tests/unit/proto_text.h"

static const char stat_types[] =
    "5{1:1 2{2:'correlation_id'}} 5{1:2 2{2:'hlo_op'}} 5{1:3 2{2:'hlo_module'}}"
    "5{1:4 2{2:'program_id'}} 5{1:5 2{2:'name'}} 5{1:6 2{2:'step_num'}}"
    "5{1:7 2{2:'memcpy_details'}} 5{1:8 2{2:'profile_start_time'}}"
    "5{1:9 2{2:'gpu_device_name'}} 5{1:20 2{2:'jit_step'}}";

void sample_event(struct xplane_sample *sample, const char *name, int start_us, int duration_us,
                  const char *stats)
{
    proto_append(&sample->events, "4{1:%u 2:%d000000 3:%d000000 %s}",
                 string_pool_intern_text(&sample->names, name) + 1, start_us, duration_us, stats);
}

static void move_into(struct buffer *out, struct buffer *fields)
{
    buffer_append(out, fields->bytes, fields->length);
    buffer_free(fields);
}

void sample_end_line(struct xplane_sample *sample, int id, const char *name)
{
    size_t start = protobuf_begin_message(&sample->lines, 3);
    proto_append(&sample->lines, "1:%d 2:'%s' 3:5000", id, name);
    move_into(&sample->lines, &sample->events);
    protobuf_end_message(&sample->lines, start);
}

void sample_end_plane(struct xplane_sample *sample, const char *name, const char *stats)
{
    size_t start = protobuf_begin_message(&sample->file, 1);
    proto_append(&sample->file, "2:'%s'", name);
    move_into(&sample->file, &sample->lines);
    for (uint32_t id = 0; id < string_pool_count(&sample->names); id++)
        proto_append(&sample->file, "4{1:%u 2{2:'%s'}}", id + 1,
                     string_pool_text(&sample->names, id));
    proto_append(&sample->file, "%s %s", stat_types, stats);
    protobuf_end_message(&sample->file, start);
    string_pool_free(&sample->names);
    sample->names = (struct string_pool){};
}

void sample_program(struct xplane_sample *sample, const char *fields)
{
    proto_append(&sample->file, "1{2:'/host:metadata' 4{1:1 2{2:'jit_step(7)' 5{1:1 6{1{%s}}}}}}",
                 fields);
}

void sample_free(struct xplane_sample *sample)
{
    buffer_free(&sample->file);
}
