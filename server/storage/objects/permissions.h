/* Keeps data directories and backups private to the user who owns them. */
#pragma once

#include "core/base/error.h"

/* Sets the process's umask, so that group and others get no access to what it creates. */
void permissions_set_private_umask();

/* Removes the access of group and others from each existing entry of `directory` in `names`, and
 * from its descendants. `directory` itself is restricted only if it has no other entries: it may be
 * a home or project directory. `names` ends with nullptr. */
[[nodiscard]] int permissions_restrict_entries(const char *directory, const char *const *names,
                                               struct error *err);
