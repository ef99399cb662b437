/* A backup: a directory that contains the latest snapshot of a data directory, without the derived
 * files; and for a while each earlier snapshot that has an original which the later ones lack.
 *
 *   backup.lock          marks the directory as a backup, and is locked while one is made or read
 *   backup.json          names the snapshots; replacing it is what makes a new backup count
 *   catalogues/SHA256    a snapshot's catalogue, under the hash of its bytes
 *   originals/SHA256     as in the data directory
 *
 * Nothing that the manifest needs is removed before it is replaced, so an interrupted backup leaves
 * the previous one intact. Returned paths are the caller's to free. */
#pragma once

#include "server/storage/catalogue/copy.h"

struct backup_directory {
    const char *path;
    int lock_descriptor;
    json_t *manifest; /* nullptr until a first backup has been finished */
};

/* To write, it takes a new or empty directory, or a backup. Close it after a failure too. */
[[nodiscard]] int backup_directory_open(struct backup_directory *backup, const char *path,
                                        bool writes, struct error *err);
void backup_directory_close(struct backup_directory *backup);

char *backup_get_original_path(const struct backup_directory *backup, const char *sha256);
char *backup_get_temporary_path(const struct backup_directory *backup, const char *name);
/* The path of a snapshot's catalogue, once its hash has been checked; or nullptr. A snapshot is the
 * manifest, or one of its list "earlier"; each has "created" and "catalogue_sha256". */
[[nodiscard]] char *backup_verify_catalogue(const struct backup_directory *backup,
                                            const json_t *snapshot, struct error *err);

/* Makes the snapshot, which it moves, the latest snapshot. Then removes the snapshots that were
 * replaced `retention_s` or more ago, and what no snapshot needs. */
[[nodiscard]] int backup_commit(struct backup_directory *backup, const char *snapshot_path,
                                const struct catalogue_contents *contents, int64_t retention_s,
                                struct error *err);
/* Prints on stdout how to restore each earlier snapshot. */
void backup_print_earlier(const struct backup_directory *backup);
