#include "core/import/chrome/recovery.h"

#include "core/base/text.h"
#include "core/import/chrome/event.h"

#include <inttypes.h>

/* The lookahead for classifying one position. */
constexpr int LOOKAHEAD_BYTES = 256;

static bool is_header_ahead(struct json_cursor *ahead)
{
    static const char *const keys[] = {
        "traceEvents",     "baseTimeNanoseconds", "distributedInfo", "deviceProperties",
        "displayTimeUnit", "schemaVersion",       "traceName",
    };
    if (json_peek(ahead) != '"')
        return false;
    /* Compared before it is read, since a string in corrupt text can be long. */
    const char *text = ahead->index->text + ahead->at + 1;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct json_token key;
        if (text_starts_with(text, keys[i]))
            return json_read_key(ahead, &key) && json_token_is(&key, keys[i]);
    }
    return false;
}

/* The brace that opens `args` follows a colon, so it is never taken for an event's. Text within a
 * string could be, so the event's first key must be one that events have. */
static bool is_event_ahead(struct json_cursor *ahead, bool needs_phase)
{
    struct json_token key;
    if (!json_accept(ahead, '{') || !json_read_key(ahead, &key))
        return false;
    return needs_phase ? json_token_is(&key, "ph") : chrome_event_has_key(&key);
}

static bool is_events_end_ahead(struct json_cursor *ahead)
{
    if (json_accept(ahead, ','))
        return is_header_ahead(ahead);
    json_accept(ahead, '}');
    return json_peek(ahead) == JSON_END;
}

static enum resume_point classify_position(struct json_cursor *ahead)
{
    switch (ahead->index->text[ahead->at]) {
    case ',':
        ahead->at++;
        return is_event_ahead(ahead, false) ? RESUME_EVENT : RESUME_NOWHERE;
    case '{':
        return is_event_ahead(ahead, true) ? RESUME_EVENT : RESUME_NOWHERE;
    case ']':
        ahead->at++;
        return is_events_end_ahead(ahead) ? RESUME_EVENTS_END : RESUME_NOWHERE;
    case '"':
        return is_header_ahead(ahead) ? RESUME_HEADER : RESUME_NOWHERE;
    default:
        return RESUME_NOWHERE;
    }
}

enum resume_point chrome_find_resume_point(struct json_cursor *cursor, bool is_last)
{
    for (; cursor->at < cursor->end; cursor->at++) {
        bool is_near_end = cursor->end - cursor->at <= LOOKAHEAD_BYTES;
        if (is_near_end && !is_last)
            break;
        struct json_cursor ahead = {.index = cursor->index, .at = cursor->at};
        ahead.end = is_near_end ? cursor->end : cursor->at + LOOKAHEAD_BYTES;
        enum resume_point point = classify_position(&ahead);
        if (point != RESUME_NOWHERE && (is_near_end || !ahead.hit_end))
            return point;
    }
    cursor->hit_end = true;
    return RESUME_NOWHERE;
}

static bool has_second_phase_key(const struct json_cursor *cursor)
{
    static const char key[] = "\"ph\"";
    const char *text = cursor->index->text;
    const char *first = memmem(text + cursor->at, cursor->end - cursor->at, key, strlen(key));
    return first != nullptr &&
           memmem(first + 1, (size_t)(text + cursor->end - first - 1), key, strlen(key)) != nullptr;
}

static bool has_header_key(struct json_cursor cursor)
{
    for (enum resume_point point;
         (point = chrome_find_resume_point(&cursor, true)) != RESUME_NOWHERE; cursor.at++) {
        if (point == RESUME_HEADER)
            return true;
    }
    return false;
}

/* Counts the brackets in strings too, because the event's quotes are unreliable. */
static bool has_unclosed_bracket(const struct json_cursor *cursor)
{
    int64_t depth = 0;
    for (size_t at = cursor->at; at < cursor->end; at++) {
        char c = cursor->index->text[at];
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    return depth > 0;
}

bool chrome_is_truncated_event(struct json_cursor remainder, size_t resume_at, bool is_json_prefix)
{
    /* An unclosed list in a corrupt event also parses to the end, but contains later items. */
    if (is_json_prefix)
        return !has_second_phase_key(&remainder) && !has_header_key(remainder);

    /* A final "]" or "]}" closes either the trace or a list in the event's arguments. */
    struct json_cursor tail = remainder;
    tail.at = resume_at;
    if (json_accept(&tail, ']'))
        json_accept(&tail, '}');
    return json_peek(&tail) == JSON_END && has_unclosed_bracket(&remainder);
}

void chrome_errors_add_repairs(struct chrome_errors *errors, unsigned repairs, int64_t offset)
{
    for (; repairs != 0; repairs &= repairs - 1)
        occurrences_add(&errors->repairs[__builtin_ctz(repairs)], offset);
}

static void warn_occurrences(struct trace *trace, const struct occurrences *occurrences,
                             const char *what, const char *consequence)
{
    if (occurrences->count > 0)
        trace_warn(trace, "%s in %" PRIu64 " place%s (%s byte %" PRId64 "); %s.", what,
                   occurrences->count, get_plural_suffix(occurrences->count),
                   occurrences->count == 1 ? "at" : "the first at", occurrences->first_offset,
                   consequence);
}

static bool has_truncation(const struct chrome_errors *errors)
{
    return errors->truncated_events.count > 0 || errors->truncated_header.count > 0;
}

static void warn_truncation(const struct chrome_errors *errors, struct trace *trace)
{
    trace->info.is_truncated |= has_truncation(errors);
    if (errors->truncated_events.count > 0)
        trace_warn(trace,
                   "The file is truncated at byte %" PRId64
                   ", among its events. The %zu complete span%s before that %s kept and the rest "
                   "are lost, so totals are too low%s.",
                   errors->truncated_events.first_offset, trace->nodes.count,
                   get_plural_suffix(trace->nodes.count), trace->nodes.count == 1 ? "was" : "were",
                   text_equals(trace->info.format, "pytorch")
                       ? "; PyTorch writes GPU events last, so they are lost first"
                       : "");
    if (errors->truncated_header.count > 0)
        trace_warn(trace,
                   "The file is truncated at byte %" PRId64 "; %s. Metadata such as the rank and "
                   "the base time may be missing.",
                   errors->truncated_header.first_offset,
                   errors->skipped_events.count > 0 ? "later events may be missing"
                                                    : "its list of events is complete");
    if (errors->unclosed_array.count > 0)
        trace_note(trace,
                   "The array of events ends at byte %" PRId64 " without a closing bracket, which "
                   "the format allows. If the file was truncated there, later events are missing.",
                   errors->unclosed_array.first_offset);
    if (errors->trailing_text.count > 0)
        trace_warn(trace,
                   "Ignored the text after the end of the trace, from byte %" PRId64
                   "; if it is another trace, give it a file of its own.",
                   errors->trailing_text.first_offset);
}

void chrome_errors_report(const struct chrome_errors *errors, struct trace *trace)
{
    warn_truncation(errors, trace);
    warn_occurrences(trace, &errors->skipped_events, "Skipped unreadable text among the events",
                     "the events there are missing from the totals");
    warn_occurrences(trace, &errors->skipped_headers, "Skipped unreadable text outside the events",
                     "the trace's metadata, such as its rank or GPU, may be incomplete");
    warn_occurrences(trace, &errors->repairs[JSON_BARE_QUOTE],
                     "Repaired text with unescaped quotes", "times are not affected");
    warn_occurrences(trace, &errors->repairs[JSON_BAD_TEXT],
                     "Repaired text with control characters, invalid UTF-8 or unknown escapes",
                     "times are not affected");
    warn_occurrences(trace, &errors->repairs[JSON_BAD_VALUE],
                     "Found values that are missing or are not JSON, such as inf or nan,",
                     "those values count as absent, and the rest was kept");
    warn_occurrences(trace, &errors->repairs[JSON_BAD_COMMA], "Repaired extra or missing commas",
                     "the values on both sides were kept");
    REPORT_COUNT(trace_note, trace, errors->oversized_headers.count,
                 "Left %zu top-level value%s out of the metadata, which has a limit on "
                 "its size (the first at byte %" PRId64 ").",
                 errors->oversized_headers.first_offset);
}

int chrome_errors_reject(const struct chrome_errors *errors, bool has_events_array,
                         int64_t length_bytes, struct trace *trace, struct error *err)
{
    const struct occurrences *skipped =
        errors->skipped_events.count > 0 ? &errors->skipped_events : &errors->skipped_headers;
    /* Any JSON comes this far, and so does other text that starts with a bracket. */
    trace->info.is_truncated = has_truncation(errors) && skipped->count == 0;
    trace->info.is_unsupported = !trace->info.is_truncated;
    if (skipped->count > 0)
        return error_set(err, ERROR_BAD_INPUT,
                         "the text at byte %" PRId64
                         " is not the JSON of a trace, and no timed events could be read",
                         skipped->first_offset);
    if (trace->info.is_truncated)
        return error_set(err, ERROR_BAD_INPUT,
                         "the text is truncated at byte %" PRId64 ", before any timed events",
                         length_bytes);
    if (!has_events_array)
        return error_set(err, ERROR_BAD_INPUT,
                         "it is JSON, but not a trace: no \"traceEvents\" list of events comes "
                         "before its end at byte %" PRId64,
                         length_bytes);
    return error_set(err, ERROR_BAD_INPUT,
                     "it contains no timed events up to its end at byte %" PRId64
                     "; check that the profiler was recording while the work ran",
                     length_bytes);
}
