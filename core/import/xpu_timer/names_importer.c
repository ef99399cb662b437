/* xpu_timer's .timeline.meta: lines of "code,name", and then the host functions that it watches. */
#include "core/base/text.h"
#include "core/import/common/file_rank.h"
#include "core/import/common/importer.h"
#include "core/import/common/occurrences.h"
#include "core/import/common/text_lines.h"
#include "core/import/xpu_timer/companions.h"
#include "core/import/xpu_timer/record.h"

#include <inttypes.h>

#define HOST_LINE_PREFIX "xpu_timer_host_trace,"

/* Each of a name's calls is compared with it. Real names have under a hundred bytes. */
constexpr int MAX_NAME_BYTES = 4096;

struct names {
    struct text_lines lines; /* first, for text_lines_feed() */
    struct trace *trace;
    const struct import_options *options;
    struct xpu_texts *texts;
    struct id_map codes;
    struct occurrences skipped;
};

/* The name after the code; nullptr for any other line. */
static const char *split_line(const char *line, int64_t *code)
{
    size_t digits = strspn(line, "0123456789");
    if (digits == 0 || digits > 9 || line[digits] != ',' || line[digits + 1] == '\0')
        return nullptr;
    *code = strtoll(line, nullptr, 10);
    return line + digits + 1;
}

/* Fails to stop at the first line that decides. */
static int sniff_line(void *state, char *line, struct error *)
{
    bool *is_meta = state;
    int64_t code;
    const char *name = split_line(line, &code);
    *is_meta = name != nullptr ? xpu_strip_name_prefix(name) != name
                               : text_starts_with(line, HOST_LINE_PREFIX);
    return *is_meta || name == nullptr ? -1 : 0;
}

static bool names_sniff(const char *head, size_t length)
{
    bool is_meta = false;
    text_lines_visit_head(head, length, sniff_line, &is_meta);
    return is_meta;
}

static int read_line(void *state, char *line, struct error *err)
{
    struct names *names = state;
    if (*line == '\0' || text_starts_with(line, HOST_LINE_PREFIX))
        return 0;
    int64_t code;
    const char *name = split_line(line, &code);
    /* A name without its line end may be truncated. */
    if (name == nullptr || names->lines.is_unterminated || strlen(name) > MAX_NAME_BYTES ||
        id_map_get(&names->codes, (uint64_t)code) != NO_ID) {
        occurrences_add(&names->skipped, names->lines.offset);
        return 0;
    }
    if (names->codes.count >= names->options->max_spans)
        return error_set(err, ERROR_BAD_INPUT,
                         "it has more names than the limit of %u (at byte %" PRId64 ")",
                         names->options->max_spans, names->lines.offset);
    id_map_put(&names->codes, (uint64_t)code, true);
    ARRAY_PUSH(
        names->texts->list,
        (struct xpu_text){.code = code, .name = text_to_valid_utf8(xpu_strip_name_prefix(name))});
    return 0;
}

static void *names_open(struct trace *trace, const struct import_options *options)
{
    struct names *names = xmalloc(sizeof(*names));
    *names = (struct names){
        .trace = trace,
        .options = options,
        .lines = {.visit = read_line, .state = names, .max_line_bytes = options->max_event_bytes},
        .texts = xcalloc(1, sizeof(*names->texts)),
    };
    trace->companion_type = &xpu_timer_names_companion;
    trace->companion = names->texts;
    return names;
}

static int names_finish(void *state, struct error *err)
{
    struct names *names = state;
    struct trace *trace = names->trace;
    if (text_lines_finish(&names->lines, err) != 0)
        return -1;
    REPORT_COUNT(trace_warn, trace, names->skipped.count,
                 "Skipped %zu truncated, duplicate or unreadable line%s, the first at byte %" PRId64
                 ". Calls with those codes may have no name.",
                 names->skipped.first_offset);

    int64_t world_size;
    if (!xpu_parse_file_name(names->options->file_name, &trace->info.rank, &world_size))
        trace->info.rank = rank_from_file_name(names->options->file_name);
    if (trace->info.rank < 0) {
        trace_warn(trace, "These names are not used. They apply to one rank, which only the file "
                          "name identifies: name it as in 00003-00008.timeline.meta.");
        return 0;
    }
    trace->info.join_key = xstrdup(XPU_TIMER_JOIN_KEY);
    trace_note(trace, "It gives %zu name%s to the calls in this rank's xpu_timer timeline.",
               names->codes.count, get_plural_suffix(names->codes.count));
    return 0;
}

static void names_close(void *state)
{
    SCOPED_FREE struct names *names = state;
    text_lines_free(&names->lines);
    id_map_free(&names->codes);
}

const struct importer xpu_timer_names_importer = {
    .name = "xpu_timer_names",
    .lacks_end_marker = true,
    .sniff = names_sniff,
    .open = names_open,
    .feed = text_lines_feed,
    .finish = names_finish,
    .close = names_close,
};
