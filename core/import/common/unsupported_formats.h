/* Describes an unsupported file from its first unpacked bytes. Each result is a clause for the
 * user, such as "it is an HTML page". */
#pragma once

#include <stddef.h>

/* nullptr unless the format is certainly unsupported. Call it before the importers: an archive of
 * logs would pass for a log, and a fused trace for a trace. */
const char *describe_unsupported_format(const char *head, size_t length);
/* For a file that no importer accepts. */
const char *describe_unknown_format(const char *head, size_t length);
/* Whether it is Chrome JSON that `tracedeck fuse` wrote. */
bool is_fused_json(const char *head, size_t length);
