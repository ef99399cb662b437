#include "core/analysis/dependencies.h"

#include "core/analysis/companions/companion.h"
#include "core/analysis/dependencies.sql.h"
#include "core/base/algorithms.h"
#include "core/base/files.h"
#include "core/db/session.h"

/* A companion that matches the trace. */
struct candidate {
    const char *path;
    const struct companion_handler *handler;
    char *file_name;
    bool is_in_trace_directory;
};

typedef ARRAY(struct candidate) candidate_list;

static void free_candidates(candidate_list *candidates)
{
    for (size_t i = 0; i < candidates->count; i++)
        free(candidates->items[i].file_name);
    ARRAY_FREE(*candidates);
}

size_t path_get_directory_length(const char *name)
{
    return (size_t)(path_get_file_name(name) - name);
}

static bool have_same_directory(const char *a, const char *b)
{
    size_t length = path_get_directory_length(a);
    return length == path_get_directory_length(b) && memcmp(a, b, length) == 0;
}

static int add_candidate(sqlite3 *db, const char *path, const struct trace *trace,
                         candidate_list *candidates, struct error *err)
{
    DB_SESSION(session, db, err);
    DB_FOR_EACH(info, &session, matching_companion, .join_key = trace->info.join_key,
                .rank = db_nonnegative(trace->info.rank)) {
        const struct companion_handler *handler = companion_find_handler(info.kind);
        if (handler != nullptr && handler->join != nullptr)
            ARRAY_PUSH(*candidates,
                       (struct candidate){path, handler, xstrdup(info.file_name), false});
    }
    return db_session_get_status(&session);
}

static int load_dependency(const char *path, const struct trace *trace, candidate_list *candidates,
                           struct graph_library *graphs, struct error *err)
{
    SCOPED_DB sqlite3 *db = derived_file_open(path, err);
    if (db == nullptr)
        return -1;
    return derived_file_is_companion(db) ? add_candidate(db, path, trace, candidates, err)
                                         : graph_library_add_file(graphs, path, err);
}

/* By kind, then those in the trace's directory first, then by name, so that the upload order does
 * not matter. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->handler != b->handler)
        return strcmp(a->handler->type->kind, b->handler->type->kind);
    if (a->is_in_trace_directory != b->is_in_trace_directory)
        return a->is_in_trace_directory ? -1 : 1;
    return strverscmp(a->file_name, b->file_name);
}

static int join_companion(const struct candidate *candidate, struct trace *trace, struct error *err)
{
    SCOPED_DB sqlite3 *db = derived_file_open(candidate->path, err);
    if (db != nullptr && candidate->handler->join(db, trace, err) == 0)
        return 0;
    return error_prefix(err, "with %s", candidate->file_name);
}

static int join_nearest_companions(candidate_list *candidates, const char *file_name,
                                   struct trace *trace, struct error *err)
{
    for (size_t i = 0; i < candidates->count; i++)
        candidates->items[i].is_in_trace_directory =
            have_same_directory(candidates->items[i].file_name, file_name);
    ARRAY_SORT(*candidates, compare_candidates);

    const struct candidate *nearest = candidates->items;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (candidate->handler != nearest->handler)
            nearest = candidate;
        if (candidate->is_in_trace_directory == nearest->is_in_trace_directory &&
            join_companion(candidate, trace, err) != 0)
            return -1;
    }
    return 0;
}

int dependencies_load(const char *const *paths, size_t count, const char *file_name,
                      struct trace *trace, struct graph_library *graphs, struct error *err)
{
    SCOPED(free_candidates) candidate_list candidates = {};
    for (size_t i = 0; i < count; i++) {
        if (load_dependency(paths[i], trace, &candidates, graphs, err) != 0)
            return -1;
    }
    return join_nearest_companions(&candidates, file_name, trace, err);
}
