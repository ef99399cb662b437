/* Files embedded in the executable by cmake/embed.cmake. Each is followed by a NUL, so text can be
 * used as a C string. A list ends with an entry whose `name` is nullptr. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name; /* relative, such as "trace/tree.sql" */
    const char *bytes;
    const char *end;
};

/* All of schema/. */
extern const struct embedded_file embedded_schema[];

/* nullptr if no entry of `files` has `name`. */
const struct embedded_file *embedded_find(const struct embedded_file *files, const char *name);
