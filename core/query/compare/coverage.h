/* What the metrics of a capture omit from its run, and whether that invalidates a verdict.
 * The manual lists the kinds of omission. */
#pragma once

#include "core/base/json_struct.h"
#include "core/query/compare/operand.h"
#include "core/query/query.h"

/* An input file that is in no capture, because its ranks and times are unknown. */
struct unread_file {
    char *name;
    enum error_code code; /* of `error` */
    char *error;          /* starts with `name`; nullptr while the analysis is pending */
};

typedef ARRAY(struct unread_file) unread_file_list;

/* Copies `name` and `error`. */
void unread_files_add(unread_file_list *files, const char *name, enum error_code code,
                      const char *error);
void unread_files_free(unread_file_list *files);
/* True for .zip, .tar and the names of compressed tar files. */
bool has_archive_suffix(const char *name);

/* The rest of a capture's run. A zeroed context describes a run with only that capture. */
struct capture_context {
    unread_file_list unread_files;                       /* without companions */
    ARRAY(const struct capture_member *) other_captures; /* one member of each; borrowed */
    bool is_selected; /* the user selected the capture, so a later one is irrelevant */
};

void capture_context_free(struct capture_context *context);

enum omission_kind : uint8_t {
    OMISSION_UNREADABLE_FILES,
    OMISSION_PENDING_FILES,
    OMISSION_TRUNCATED_FILES,
    OMISSION_NO_GPU_EVENTS,
    OMISSION_EARLIER_CAPTURES,
    OMISSION_UNMEASURED_RANKS,
    OMISSION_MISSING_RANKS,
};

struct omission {
    enum omission_kind kind;
    char *message; /* contains no text from the input */
    bool prevents_verdict;
    unread_file_list files; /* only the first few */
    enum operand operand;   /* set by coverage_take_omissions() */
};

typedef ARRAY(struct omission) omission_list;

struct coverage {
    int64_t world_size; /* -1 if unknown */
    int64_t trace_count;
    char *measured_ranks; /* such as "0-3, 8"; nullptr if unknown */
    omission_list omissions;
};

extern const struct json_layout omission_layout;
extern const struct json_layout coverage_layout;

/* Fills a zeroed `coverage`, which must be freed after a failure too. `selected_member` is the
 * trace that the user selected, or nullptr for all ranks. */
[[nodiscard]] int coverage_measure(struct coverage *coverage, const struct query *capture,
                                   const struct capture_context *context,
                                   const struct capture_member *selected_member, struct error *err);
void coverage_free(struct coverage *coverage);

/* Moves the omissions out of `base` and `new`, and adds the ranks that only one of them measures.
 */
omission_list coverage_take_omissions(struct coverage *base, struct coverage *new);
void omission_list_free(omission_list *omissions);

/* Returns the first of `omissions` that prevents a verdict, or nullptr. A rank that the new input
 * lacks could only make it slower, so that does not invalidate a slowdown (`is_slower`). */
const struct omission *coverage_find_blocking_omission(const omission_list *omissions,
                                                       bool is_slower);
