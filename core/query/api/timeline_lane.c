#include "core/query/api/timeline_lane.h"

#include "core/db/encoding/node.h"
#include "core/query/api/timeline.sql.h"

void lane_read(struct lane_reader *reader, int64_t lane, int level, struct window window)
{
    reader->slices.count = 0;
    DB_FOR_EACH(row, reader->session, lane_chunks, .lane = lane, .level = level,
                .start_ns = window.start_ns) {
        if (row.slices.bytes == nullptr)
            continue;
        struct slice_unpacker chunk = {.next = row.slices.bytes};
        chunk.end = chunk.next + row.slices.length;
        while (slice_unpack(&chunk)) {
            if (chunk.slice.start_ns >= window.end_ns)
                return;
            bool is_selected =
                reader->selected_names == nullptr ||
                (chunk.slice.name < reader->name_count && reader->selected_names[chunk.slice.name]);
            if (is_selected && slice_last_ns(&chunk.slice) >= window.start_ns)
                slices_append(&reader->slices, &chunk.slice, level);
        }
    }
}

void lane_reader_close(struct lane_reader *reader)
{
    ARRAY_FREE(reader->slices);
}

json_t *slice_name_to_json(struct db_session *session, const struct slice *slice)
{
    DB_FOR_EACH(row, session, slice_names, .name = slice->name, .kind = slice->kind,
                .class = node_kind_runs_on_gpu(slice->kind) ? slice->class : -1)
        return json_pack("{s:o, s:o, s:o}", "name", json_text(row.name), "kind",
                         json_text(row.kind), "class", json_text(row.class));
    return json_object();
}
