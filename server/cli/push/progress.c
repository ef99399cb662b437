#include "server/cli/push/progress.h"

#include "core/base/buffer.h"
#include "core/base/clock.h"
#include "core/base/format.h"
#include "core/base/memory.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

constexpr int TERMINAL_PERIOD_MS = 100;
constexpr int LOG_PERIOD_MS = 10 * 1000;
constexpr int BAR_WIDTH = 20;

struct push_progress {
    pthread_mutex_t lock;
    bool is_quiet;
    bool is_terminal;
    bool is_drawn; /* the progress line is on the screen */

    const char *stage;
    int64_t start_ms;
    int64_t shown_ms;
    int64_t file_count;
    int64_t done_files;
    int64_t size_bytes;
    int64_t done_bytes;
};

struct push_progress *push_progress_new(bool is_quiet)
{
    struct push_progress *progress = xcalloc(1, sizeof(*progress));
    pthread_mutex_init(&progress->lock, nullptr);
    const char *terminal = getenv("TERM");
    progress->is_quiet = is_quiet;
    progress->is_terminal =
        isatty(STDERR_FILENO) && (terminal == nullptr || !text_equals(terminal, "dumb"));
    return progress;
}

static void erase_progress_line(struct push_progress *progress)
{
    if (progress->is_drawn)
        fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}

void push_progress_free(struct push_progress *progress)
{
    if (progress == nullptr)
        return;
    erase_progress_line(progress);
    pthread_mutex_destroy(&progress->lock);
    free(progress);
}

static void format_progress_line(const struct push_progress *progress, struct buffer *line)
{
    bool has_bytes = progress->size_bytes > 0;
    buffer_printf(line, "%s ", progress->stage);
    if (progress->is_terminal) {
        int64_t done = has_bytes ? progress->done_bytes : progress->done_files;
        int64_t total = has_bytes ? progress->size_bytes : progress->file_count;
        buffer_append_char(line, '[');
        for (int64_t cell = 1; cell <= BAR_WIDTH; cell++)
            buffer_append_char(line, cell * total <= done * BAR_WIDTH ? '#' : '.');
        buffer_append_text(line, "] ");
    }
    buffer_printf(line, "%" PRId64 " of %" PRId64 " file%s", progress->done_files,
                  progress->file_count, get_plural_suffix((uint64_t)progress->file_count));
    if (has_bytes)
        buffer_printf(line, ", %s of %s", format_bytes((double)progress->done_bytes).text,
                      format_bytes((double)progress->size_bytes).text);
    buffer_printf(line, ", %" PRId64 " s", (progress->shown_ms - progress->start_ms) / 1000);
}

static void show_progress_line(struct push_progress *progress)
{
    if (progress->is_quiet || progress->stage == nullptr)
        return;
    progress->shown_ms = get_monotonic_ms();
    SCOPED(buffer_free) struct buffer line = {};
    format_progress_line(progress, &line);
    if (progress->is_terminal) {
        /* A line that wraps cannot be redrawn. */
        struct winsize window = {};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        int width = window.ws_col > 0 ? window.ws_col - 1 : 79;
        fprintf(stderr, "\r%.*s\033[K", width, buffer_text(&line));
        progress->is_drawn = true;
    } else {
        fprintf(stderr, "%s\n", buffer_text(&line));
    }
}

void push_progress_begin(struct push_progress *progress, const char *stage, size_t file_count,
                         int64_t size_bytes)
{
    SCOPED_LOCK(&progress->lock);
    erase_progress_line(progress);
    progress->stage = stage;
    progress->start_ms = progress->shown_ms = get_monotonic_ms();
    progress->file_count = (int64_t)file_count;
    progress->size_bytes = size_bytes;
    progress->done_files = progress->done_bytes = 0;
}

void push_progress_add(struct push_progress *progress, int64_t files, int64_t bytes)
{
    SCOPED_LOCK(&progress->lock);
    progress->done_files += files;
    progress->done_bytes += bytes;
    int64_t period_ms = progress->is_terminal ? TERMINAL_PERIOD_MS : LOG_PERIOD_MS;
    if (get_monotonic_ms() - progress->shown_ms >= period_ms)
        show_progress_line(progress);
}

static void print_line(struct push_progress *progress, const char *format, va_list arguments)
{
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    SCOPED_FREE char *printable = text_to_printable(text);
    SCOPED_LOCK(&progress->lock);
    erase_progress_line(progress);
    fprintf(stderr, "%s\n", printable);
    if (progress->is_terminal)
        show_progress_line(progress);
}

void push_log_info(struct push_progress *progress, const char *format, ...)
{
    if (progress->is_quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line(progress, format, arguments);
    va_end(arguments);
}

void push_log_warning(struct push_progress *progress, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(progress, format, arguments);
    va_end(arguments);
}
