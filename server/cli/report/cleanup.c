#include "server/cli/report/cleanup.h"

#include "core/base/text.h"
#include "server/base/flags.h"
#include "server/cli/output_file.h"
#include "server/service/mlflow/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

int cleanup_read(struct cleanup *cleanup, const json_t *settings, struct error *err)
{
    const char *mode = setting_get_text(settings, "mlflow_cleanup");
    *cleanup = (struct cleanup){.csv_directory = setting_get_text(settings, "csv")};
    if (mode == nullptr)
        return 0;
    cleanup->removes_reports = text_equals(mode, "reports") || text_equals(mode, "all");
    cleanup->removes_traces = text_equals(mode, "traces") || text_equals(mode, "all");
    if (!cleanup->removes_reports && !cleanup->removes_traces)
        return error_set(err, ERROR_BAD_REQUEST, "--mlflow-cleanup must be reports, traces or all");
    if (cleanup->removes_traces && !setting_is_on(settings, "mlflow_traces"))
        return error_set(err, ERROR_BAD_REQUEST, "--mlflow-cleanup %s needs --mlflow-traces", mode);
    return 0;
}

static bool is_under_any(const char *path, const char *const *directories)
{
    while (*directories != nullptr && !text_starts_with(path, *directories))
        directories++;
    return *directories != nullptr;
}

/* Removes the empty directories between `file_path` and `csv_directory`, exclusive. */
static void remove_empty_directories(const char *file_path, const char *csv_directory)
{
    SCOPED_FREE char *path = xstrdup(file_path);
    for (char *slash; (slash = strrchr(path + strlen(csv_directory) + 1, '/')) != nullptr;) {
        *slash = '\0';
        rmdir(path);
    }
}

/* Linux denies a read lease on such a file. Also false if the file does not support leases. */
static bool is_open_for_writing(const char *path)
{
    SCOPED_DESCRIPTOR int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    /* A lease break sends SIGIO by default, which would terminate the process. */
    fcntl(descriptor, F_SETSIG, SIGURG);
    return fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

static bool remove_file(const struct cleanup *cleanup, const struct artifact *file)
{
    const char *skip_reason = nullptr;
    if (is_descriptor_path(file->local_path))
        skip_reason = "it names a file descriptor";
    else if (!artifact_is_unchanged(file))
        skip_reason = "it has changed since it was uploaded";
    else if (is_open_for_writing(file->local_path))
        skip_reason = "a process has it open for writing";
    else if (unlink(file->local_path) != 0)
        skip_reason = strerror(errno);
    if (skip_reason != nullptr) {
        SCOPED_FREE char *printable_path = text_to_printable(file->local_path);
        fprintf(stderr, "Warning: kept %s: %s.\n", printable_path, skip_reason);
    } else if (file->is_csv_sheet) {
        remove_empty_directories(file->local_path, cleanup->csv_directory);
    }
    return skip_reason == nullptr;
}

void cleanup_apply(const struct cleanup *cleanup, const artifact_list *confirmed,
                   const char *const *scratch_directories)
{
    if (!cleanup->removes_reports && !cleanup->removes_traces)
        return;
    size_t count = 0;
    for (size_t i = 0; i < confirmed->count; i++) {
        const struct artifact *file = &confirmed->items[i];
        bool is_trace = text_starts_with(file->path, TRACES_DIRECTORY "/");
        if ((is_trace ? cleanup->removes_traces : cleanup->removes_reports) &&
            !is_under_any(file->local_path, scratch_directories))
            count += remove_file(cleanup, file);
    }
    fprintf(stderr, "Removed %zu local file%s.\n", count, get_plural_suffix(count));
}
