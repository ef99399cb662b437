#include "server/storage/backup_directory.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "server/storage/objects/original.h"
#include "server/storage/objects/permissions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

constexpr int BACKUP_FORMAT = 1;

static const char lock_name[] = "backup.lock";
static const char manifest_name[] = "backup.json";

static char *join_backup_path(const struct backup_directory *backup, const char *name)
{
    return xasprintf("%s/%s", backup->path, name);
}

char *backup_get_original_path(const struct backup_directory *backup, const char *sha256)
{
    return xasprintf("%s/originals/%s", backup->path, sha256);
}

char *backup_get_temporary_path(const struct backup_directory *backup, const char *name)
{
    return xasprintf("%s/incoming/%s", backup->path, name);
}

static char *get_catalogue_path(const struct backup_directory *backup, const char *sha256)
{
    return xasprintf("%s/catalogues/%s", backup->path, sha256);
}

static int lock_directory(struct backup_directory *backup, bool writes, struct error *err)
{
    bool is_new = writes && directory_is_empty(backup->path);
    if (is_new && make_directories(backup->path, err) != 0)
        return -1;
    SCOPED_FREE char *path = join_backup_path(backup, lock_name);
    int flags = (writes ? O_RDWR : O_RDONLY) | (is_new ? O_CREAT : 0) | O_CLOEXEC;
    backup->lock_descriptor = open(path, flags, 0600);
    if (backup->lock_descriptor < 0 && (errno == ENOENT || errno == ENOTDIR))
        return error_set(err, ERROR_BAD_REQUEST, "it is no tracedeck backup%s",
                         writes ? ", and not empty; choose a new directory" : "");
    if (backup->lock_descriptor < 0)
        return error_from_errno(err, "cannot open its %s", lock_name);
    if (flock(backup->lock_descriptor, (writes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return error_set(err, ERROR_CONFLICT, "another tracedeck is using it");
    return error_from_errno(err, "cannot lock it");
}

static bool is_snapshot_entry(const json_t *snapshot)
{
    const char *sha256 = json_get_text(snapshot, "catalogue_sha256");
    return sha256 != nullptr && is_sha256_text(sha256) &&
           json_get_text(snapshot, "created") != nullptr;
}

static int read_manifest(struct backup_directory *backup, bool may_be_absent, struct error *err)
{
    SCOPED_FREE char *path = join_backup_path(backup, manifest_name);
    bool is_absent = access(path, F_OK) != 0 && errno == ENOENT;
    json_error_t json_error;
    backup->manifest = json_load_file(path, 0, &json_error);
    if (is_absent)
        return may_be_absent ? 0 : error_set(err, ERROR_BAD_INPUT, "it was never finished");
    if (backup->manifest == nullptr)
        return error_set(err, ERROR_BAD_INPUT, "cannot read its %s: %s", manifest_name,
                         json_error.text);
    if (json_get_int(backup->manifest, "format", 0) > BACKUP_FORMAT)
        return error_set(err, ERROR_TOO_NEW, "it is from a later release; use a newer tracedeck");
    bool is_valid = is_snapshot_entry(backup->manifest);
    const json_t *earlier = json_object_get(backup->manifest, "earlier");
    for (size_t i = 0; i < json_array_size(earlier); i++)
        is_valid &= is_snapshot_entry(json_array_get(earlier, i));
    if (!is_valid)
        return error_set(err, ERROR_BAD_INPUT, "its %s names no catalogue", manifest_name);
    return 0;
}

/* The names given to backup_get_temporary_path(), and SQLite's journal. */
static bool is_scratch_name(const char *name)
{
    return text_equals(name, "original") || text_equals(name, "catalogue") ||
           text_equals(name, "catalogue-journal") || text_equals(name, manifest_name);
}

/* Removes the entries of `subdirectory` that a backup generates and whose names are not in
 * `retained`. */
static void prune_directory(const struct backup_directory *backup, const char *subdirectory,
                            bool (*is_generated)(const char *name),
                            const struct string_pool *retained)
{
    SCOPED_FREE char *path = join_backup_path(backup, subdirectory);
    SCOPED_DIRECTORY DIR *listing = opendir(path);
    if (listing == nullptr)
        return;
    for (struct dirent *entry = readdir(listing); entry != nullptr; entry = readdir(listing)) {
        if (is_generated(entry->d_name) &&
            string_pool_find(retained, entry->d_name, strlen(entry->d_name)) == NO_ID)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
}

/* Private, because the traces are, and the catalogue contains the tokens' hashes. */
static int make_subdirectories(const struct backup_directory *backup, struct error *err)
{
    static const char *const names[] = {"incoming", "originals", "catalogues"};
    static const char *const entry_names[] = {"incoming", "originals",   "catalogues",
                                              lock_name,  manifest_name, nullptr};
    int status = permissions_restrict_entries(backup->path, entry_names, err);
    for (size_t i = 0; i < COUNT_OF(names) && status == 0; i++) {
        SCOPED_FREE char *path = join_backup_path(backup, names[i]);
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            status = error_from_errno(err, "cannot create its directory %s", names[i]);
    }
    prune_directory(backup, "incoming", is_scratch_name, &(struct string_pool){});
    return status;
}

int backup_directory_open(struct backup_directory *backup, const char *path, bool writes,
                          struct error *err)
{
    *backup = (struct backup_directory){.path = path, .lock_descriptor = -1};
    if (lock_directory(backup, writes, err) != 0 || read_manifest(backup, writes, err) != 0 ||
        (writes && make_subdirectories(backup, err) != 0))
        return error_prefix(err, "the backup %s", path);
    return 0;
}

void backup_directory_close(struct backup_directory *backup)
{
    if (backup->lock_descriptor >= 0)
        close(backup->lock_descriptor);
    json_decref(backup->manifest);
}

char *backup_verify_catalogue(const struct backup_directory *backup, const json_t *snapshot,
                              struct error *err)
{
    const char *expected = json_get_text(snapshot, "catalogue_sha256");
    SCOPED_FREE char *path = get_catalogue_path(backup, expected);
    char actual[SHA256_TEXT_BYTES];
    if (file_compute_sha256(path, actual, err) != 0)
        return nullptr;
    if (text_equals(actual, expected))
        return TAKE_POINTER(path);
    error_set(err, ERROR_BAD_INPUT, "%s: the catalogue is corrupt", path);
    return nullptr;
}

/* The snapshots and files that the next manifest retains. */
struct retained_set {
    int64_t retention_s;
    json_t *earlier;           /* snapshots, latest first */
    struct string_pool needed; /* the hashes of catalogues and originals */
};

/* Returns how many of them were not needed before. */
static size_t retain_originals(struct retained_set *retained_set,
                               const struct catalogue_contents *contents)
{
    size_t count_before = string_pool_count(&retained_set->needed);
    for (size_t i = 0; i < contents->rows.files.count; i++)
        string_pool_intern_text(&retained_set->needed, contents->rows.files.items[i].sha256);
    return string_pool_count(&retained_set->needed) - count_before;
}

static int retain_if_needed(const struct backup_directory *backup, const json_t *snapshot,
                            struct retained_set *retained_set, struct error *err)
{
    /* From its replacement, not from its creation: the backup may not have been updated for a year.
     */
    int64_t replaced_s = json_get_int(snapshot, "replaced_s", time(nullptr));
    if (retained_set->retention_s == 0 || replaced_s <= time(nullptr) - retained_set->retention_s)
        return 0;
    SCOPED_FREE char *path = backup_verify_catalogue(backup, snapshot, err);
    if (path == nullptr && is_lost_original(err)) {
        report_lost_original(err);
        return 0;
    }
    SCOPED(catalogue_contents_free) struct catalogue_contents contents = {};
    int status = path != nullptr ? catalogue_read_contents(path, &contents, err) : -1;
    size_t own_count = status == 0 ? retain_originals(retained_set, &contents) : 0;
    if (own_count > 0) {
        const char *sha256 = json_get_text(snapshot, "catalogue_sha256");
        string_pool_intern_text(&retained_set->needed, sha256);
        json_array_append_new(retained_set->earlier,
                              json_pack("{s:s, s:s, s:I, s:I}", "created",
                                        json_get_text(snapshot, "created"), "catalogue_sha256",
                                        sha256, "replaced_s", (json_int_t)replaced_s,
                                        "own_originals", (json_int_t)own_count));
    }
    return status;
}

static int retain_earlier_snapshots(const struct backup_directory *backup,
                                    struct retained_set *retained_set, struct error *err)
{
    if (backup->manifest == nullptr)
        return 0;
    int status = retain_if_needed(backup, backup->manifest, retained_set, err);
    const json_t *earlier = json_object_get(backup->manifest, "earlier");
    for (size_t i = 0; i < json_array_size(earlier) && status == 0; i++)
        status = retain_if_needed(backup, json_array_get(earlier, i), retained_set, err);
    return status;
}

/* To the millisecond, because it names the snapshot. */
static json_t *format_current_time()
{
    char text[32];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){}));
    return json_sprintf("%s.%03ldZ", text, now.tv_nsec / 1000000);
}

static int replace_manifest(struct backup_directory *backup, const char *catalogue_sha256,
                            const struct catalogue_contents *contents, json_t *earlier,
                            struct error *err)
{
    json_decref(backup->manifest);
    backup->manifest =
        json_pack("{s:i, s:o, s:s, s:o, s:I, s:s, s:I, s:I, s:O}", "format", BACKUP_FORMAT,
                  "created", format_current_time(), "release", TRACEDECK_VERSION, "identity",
                  json_text(contents->identity), "catalogue_version", (json_int_t)contents->version,
                  "catalogue_sha256", catalogue_sha256, "runs", (json_int_t)contents->run_count,
                  "originals", (json_int_t)contents->rows.files.count, "earlier", earlier);
    SCOPED_FREE char *temporary_path = backup_get_temporary_path(backup, manifest_name);
    SCOPED_FREE char *path = join_backup_path(backup, manifest_name);
    return json_dump_file(backup->manifest, temporary_path, JSON_INDENT(2)) == 0
               ? publish_file(temporary_path, path, err)
               : error_from_errno(err, "cannot write %s", temporary_path);
}

int backup_commit(struct backup_directory *backup, const char *snapshot_path,
                  const struct catalogue_contents *contents, int64_t retention_s, struct error *err)
{
    char sha256[SHA256_TEXT_BYTES];
    if (file_compute_sha256(snapshot_path, sha256, err) != 0)
        return -1;
    struct retained_set retained_set = {.retention_s = retention_s, .earlier = json_array()};
    string_pool_intern_text(&retained_set.needed, sha256);
    retain_originals(&retained_set, contents);

    SCOPED_FREE char *path = get_catalogue_path(backup, sha256);
    bool is_done = publish_file(snapshot_path, path, err) == 0 &&
                   retain_earlier_snapshots(backup, &retained_set, err) == 0 &&
                   replace_manifest(backup, sha256, contents, retained_set.earlier, err) == 0;
    if (is_done) {
        prune_directory(backup, "catalogues", is_sha256_text, &retained_set.needed);
        prune_directory(backup, "originals", is_sha256_text, &retained_set.needed);
    }
    string_pool_free(&retained_set.needed);
    json_decref(retained_set.earlier);
    return is_done ? 0 : -1;
}

void backup_print_earlier(const struct backup_directory *backup)
{
    const json_t *earlier = json_object_get(backup->manifest, "earlier");
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *snapshot = json_array_get(earlier, i);
        int64_t count = json_get_int(snapshot, "own_originals", 0);
        SCOPED_FREE char *created = text_to_printable(json_get_text(snapshot, "created"));
        printf("It keeps %" PRId64 " deleted file%s for restore --at %s\n", count,
               get_plural_suffix((uint64_t)count), created);
    }
}
