/* The importer for vacc logs: Chrome trace events, each after "LOG_TRACE:" on a line of a log. */
#include "core/import/common/importer.h"
#include "core/base/algorithms.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/import/common/activities.h"
#include "core/import/common/file_rank.h"
#include "core/import/common/occurrences.h"
#include "core/import/common/text_lines.h"
#include "core/import/common/unsupported_formats.h"
#include "core/import/vacc/events.h"

#include <ctype.h>
#include <inttypes.h>

#define MARKER "LOG_TRACE:"
#define MARKER_BYTES (sizeof(MARKER) - 1)

/* Counts the lines with one kind of error. */
struct line_occurrences {
    uint64_t count;
    char *first_location;
};

struct reader {
    struct trace *trace;
    const struct import_options *options;

    /* Processes on different hosts can share an id. Their files' ranks distinguish them, and each
     * rank is a part. Files without one go with the first. */
    ARRAY(int64_t) ranks;
    struct id_map part_of_rank;
    bool is_file_selected;
    size_t file_count;
    char *file_name;

    struct text_lines lines;
    struct buffer line; /* from its first marker on, padded for the index */
    struct json_index index;
    struct chrome_event parsed;
    struct vacc_events events;
    struct line_occurrences skipped;
    struct line_occurrences repaired;
};

static const char *find_marker(const char *from, const char *end)
{
    return memmem(from, (size_t)(end - from), MARKER, MARKER_BYTES);
}

static void count_line(const struct reader *reader, struct line_occurrences *occurrences)
{
    if (occurrences->count++ == 0)
        occurrences->first_location =
            xasprintf("line %" PRId64 "%s%s", reader->lines.number,
                      reader->file_name[0] ? " of " : "", reader->file_name);
}

static void read_event(struct reader *reader, const char *start, const char *end)
{
    struct json_cursor cursor = {
        .index = &reader->index,
        .at = (size_t)(start - reader->line.bytes),
        .end = (size_t)(end - reader->line.bytes),
        .max_depth = reader->options->max_depth,
    };
    if (json_peek(&cursor) != '{' || !chrome_event_read(&reader->parsed, &cursor)) {
        count_line(reader, &reader->skipped);
        return;
    }
    if (cursor.repairs != 0)
        count_line(reader, &reader->repaired);
    vacc_events_add(&reader->events, &reader->parsed);
}

/* A line that was truncated may continue into the next, so one line can have several markers. */
static int read_line(void *state, char *text, struct error *err)
{
    struct reader *reader = state;
    const char *first = strstr(text, MARKER);
    if (first == nullptr)
        return 0;
    struct buffer *line = &reader->line;
    line->length = 0;
    buffer_append_text(line, first);
    memset(buffer_reserve(line, JSON_PADDING_BYTES), 0, JSON_PADDING_BYTES);
    json_index_build(&reader->index, line->bytes, line->length, reader->options->scanner);

    const char *end = line->bytes + line->length;
    for (const char *marker = line->bytes; marker != nullptr;) {
        const char *start = marker + MARKER_BYTES;
        marker = find_marker(start, end);
        read_event(reader, start, marker != nullptr ? marker : end);
    }
    return check_span_count(vacc_events_count_spans(&reader->events), reader->options,
                            reader->lines.offset, err);
}

static void begin_file(struct reader *reader, const char *file_name)
{
    int64_t rank = rank_from_file_name(file_name);
    uint32_t part =
        rank >= 0 ? ARRAY_GET_OR_ADD(reader->ranks, &reader->part_of_rank, (uint64_t)rank, rank)
                  : 0;
    reader->is_file_selected = part == reader->options->part;
    reader->file_count += reader->is_file_selected;
    free(reader->file_name);
    reader->file_name = text_to_valid_utf8(path_get_file_name(file_name));
    text_lines_free(&reader->lines);
    reader->lines = (struct text_lines){
        .visit = read_line,
        .state = reader,
        .max_line_bytes = reader->options->max_event_bytes,
    };
}

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* Within another file's JSON string, the quote of the event's first key would be escaped. */
static bool opens_event(const char *at, const char *end)
{
    at = skip_spaces(at, end);
    if (at == end || *at != '{')
        return false;
    at = skip_spaces(at + 1, end);
    return end - at >= 2 && at[0] == '"' && isalpha((unsigned char)at[1]);
}

static bool vacc_sniff(const char *head, size_t length)
{
    /* An archive may hold a log, and a rotated log may start with zeros. */
    const char *end =
        head + (describe_unsupported_format(head, length) ? strnlen(head, length) : length);
    for (const char *at = head; (at = find_marker(at, end)) != nullptr;) {
        at += MARKER_BYTES;
        if (opens_event(at, end))
            return true;
    }
    return false;
}

/* A log's name ends with its process id: train-rank-0_4242.log. */
static char *vacc_merge_key(const char *file_name)
{
    const char *underscore = strrchr(path_get_file_name(file_name), '_');
    size_t length = underscore != nullptr ? strcspn(underscore + 1, ".") : 0;
    bool is_process_id = length > 0 && strspn(underscore + 1, "0123456789") == length;
    return is_process_id ? xstrndup(underscore + 1, length) : nullptr;
}

static void *vacc_open(struct trace *trace, const struct import_options *options)
{
    struct reader *reader = xcalloc(1, sizeof(*reader));
    reader->trace = trace;
    reader->options = options;
    reader->events.trace = trace;
    begin_file(reader, options->file_name);
    return reader;
}

static int vacc_feed(void *state, const void *bytes, size_t length, struct error *err)
{
    struct reader *reader = state;
    return reader->is_file_selected ? text_lines_feed(&reader->lines, bytes, length, err) : 0;
}

static int vacc_next_file(void *state, const char *file_name, struct error *err)
{
    struct reader *reader = state;
    if (text_lines_finish(&reader->lines, err) != 0)
        return -1;
    begin_file(reader, file_name);
    return 0;
}

static void report_diagnostics(const struct reader *reader)
{
    const struct line_occurrences *skipped = &reader->skipped;
    const struct line_occurrences *repaired = &reader->repaired;
    REPORT_COUNT(trace_warn, reader->trace, skipped->count,
                 "Skipped %zu truncated or malformed LOG_TRACE line%s, first at %s; what "
                 "they recorded is missing from the statistics.",
                 skipped->first_location);
    REPORT_COUNT(trace_warn, reader->trace, repaired->count,
                 "Repaired the JSON of %zu LOG_TRACE line%s, first at %s.",
                 repaired->first_location);
    if (reader->file_count > 1)
        trace_note(reader->trace, "Joined %zu log files whose names end with the same process.",
                   reader->file_count);
}

static int vacc_finish(void *state, struct error *err)
{
    struct reader *reader = state;
    struct trace *trace = reader->trace;
    if (text_lines_finish(&reader->lines, err) != 0)
        return -1;
    report_diagnostics(reader);
    vacc_events_finish(&reader->events);
    if (trace->nodes.count == 0)
        return error_set(err, ERROR_BAD_INPUT,
                         "it is a log with LOG_TRACE lines, but has no complete span up to its end "
                         "at byte %" PRId64,
                         trace->info.text_bytes);
    if (reader->options->part < reader->ranks.count)
        trace->info.rank = reader->ranks.items[reader->options->part];
    if (reader->ranks.count > 1) {
        trace->info.part_count = (uint32_t)reader->ranks.count;
        trace->info.part_name = xasprintf("rank %" PRId64, trace->info.rank);
    }
    return 0;
}

static void vacc_close(void *state)
{
    SCOPED_FREE struct reader *reader = state;
    ARRAY_FREE(reader->ranks);
    id_map_free(&reader->part_of_rank);
    free(reader->file_name);
    text_lines_free(&reader->lines);
    buffer_free(&reader->line);
    json_index_free(&reader->index);
    chrome_event_free(&reader->parsed);
    vacc_events_free(&reader->events);
    free(reader->skipped.first_location);
    free(reader->repaired.first_location);
}

const struct importer vacc_importer = {
    .name = "vacc",
    .lacks_end_marker = true,
    .sniff = vacc_sniff,
    .open = vacc_open,
    .feed = vacc_feed,
    .finish = vacc_finish,
    .close = vacc_close,
    .merge_key = vacc_merge_key,
    .next_file = vacc_next_file,
};
