#include "server/base/log.h"

#include "core/base/array.h"
#include "core/base/buffer.h"
#include "core/base/text.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

constexpr int MAX_STALL_MS = 1000;

const struct flag_group log_flags = {
    "Logging, to stderr:",
    (const struct flag[]){
        {"log-level", "LEVEL", .help = "debug, info (default; a line a request), warning or error"},
        {"log-format", "FORMAT", .help = "text (default), or json: one object a line"},
        {},
    },
};

static const char *const level_names[] = {"debug", "info", "warning", "error"};

static enum log_level lowest_level = LEVEL_INFO;
static bool is_json;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t dropped_count; /* since the last line that was written */

static int read_level(const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (text_equals(name, level_names[i])) {
            lowest_level = (enum log_level)i;
            return 0;
        }
    }
    return error_set(err, ERROR_BAD_REQUEST,
                     "--log-level takes debug, info, warning or error; not \"%.80s\"", name);
}

int log_configure(const json_t *settings, struct error *err)
{
    const char *format = setting_get_text(settings, "log_format");
    is_json = format != nullptr && text_equals(format, "json");
    if (format != nullptr && !is_json && !text_equals(format, "text"))
        return error_set(err, ERROR_BAD_REQUEST, "--log-format takes text or json; not \"%.80s\"",
                         format);
    const char *level = setting_get_text(settings, "log_level");
    return level != nullptr ? read_level(level, err) : 0;
}

static void append_time(struct buffer *line)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    buffer_printf(line, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static void append_value(struct buffer *line, const json_t *value)
{
    if (!json_is_string(value)) {
        SCOPED_FREE char *text = json_dumps(value, JSON_DUMP_FLAGS);
        buffer_append_text(line, text != nullptr ? text : "null");
        return;
    }
    SCOPED_FREE char *text = text_to_printable(json_string_value(value));
    if (is_json || *text == '\0' || strpbrk(text, " \"=\\") != nullptr)
        buffer_append_json_string(line, text, strlen(text));
    else
        buffer_append_text(line, text);
}

static void append_line(struct buffer *line, enum log_level level, const char *message,
                        json_t *fields)
{
    buffer_append_text(line, is_json ? "{\"time\":\"" : "time=");
    append_time(line);
    buffer_printf(line, is_json ? "\",\"level\":\"%s\",\"message\":" : " level=%s message=",
                  level_names[level]);
    SCOPED_JSON json_t *text = json_text(message);
    append_value(line, text);

    const char *name;
    json_t *value;
    json_object_foreach(fields, name, value) {
        if (json_is_null(value))
            continue;
        buffer_printf(line, is_json ? ",\"%s\":" : " %s=", name);
        append_value(line, value);
    }
    buffer_append_text(line, is_json ? "}\n" : "\n");
}

static void report_dropped_lines()
{
    SCOPED(buffer_free) struct buffer line = {};
    SCOPED_JSON json_t *fields = json_pack("{s:I}", "lines", (json_int_t)dropped_count);
    append_line(&line, LEVEL_WARNING, "lines were dropped, because the log was not read", fields);
    fputs(buffer_text(&line), stderr);
    dropped_count = 0;
}

static void write_line(const char *line)
{
    SCOPED_LOCK(&lock);
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, dropped_count > 0 ? 0 : MAX_STALL_MS) == 0) {
        dropped_count++;
    } else {
        if (dropped_count > 0)
            report_dropped_lines();
        fputs(line, stderr);
    }
}

void log_event(enum log_level level, json_t *fields, const char *format, ...)
{
    SCOPED_JSON json_t *owned_fields = fields;
    if (level < lowest_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    SCOPED(buffer_free) struct buffer line = {};
    append_line(&line, level, message, owned_fields);
    write_line(buffer_text(&line));
}
