#include "server/service/mlflow/artifacts.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "server/base/url.h"

#define PROXY_SCHEME "mlflow-artifacts:"
#define PROXY_PATH "/api/2.0/mlflow-artifacts/artifacts"

/* File systems allow 255. The end of a name is kept, since it identifies the format. */
constexpr int MAX_NAME_BYTES = 200;
constexpr int COMPARED_BYTES = 16 * 1024;

void artifact_list_add(artifact_list *list, char *path, char *local_path)
{
    ARRAY_PUSH(*list, (struct artifact){.path = path, .local_path = local_path});
}

void artifact_list_free(artifact_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].local_path);
    }
    ARRAY_FREE(*list);
}

char *artifact_sanitize_name(const char *file_name)
{
    const char *last = path_get_file_name(file_name);
    size_t length = strlen(last);
    char *name = xstrdup(length > MAX_NAME_BYTES ? last + length - MAX_NAME_BYTES : last);
    /* MLflow stores a name outside ASCII, but then fails to send the file back. */
    for (unsigned char *cursor = (unsigned char *)name; *cursor != '\0'; cursor++) {
        if (*cursor < ' ' || *cursor > '~' || strchr("%#?;:\"\\", *cursor) != nullptr)
            *cursor = '_';
    }
    if (name[strspn(name, ".")] != '\0')
        return name;
    free(name);
    return xstrdup("unnamed");
}

/* `location` as a URL, if it is under `server`; otherwise nullptr. */
static char *resolve_location(const char *server, const char *location)
{
    if (server == nullptr)
        return nullptr;
    const char *host = strstr(server, "://") + strlen("://");
    size_t host_length = strcspn(host, "/");
    if (text_starts_with(location, PROXY_SCHEME "//")) {
        const char *location_host = location + strlen(PROXY_SCHEME "//");
        bool is_on_server = strcspn(location_host, "/") == host_length &&
                            strncmp(location_host, host, host_length) == 0;
        return is_on_server ? xasprintf("%s" PROXY_PATH "%s", server, location_host + host_length)
                            : nullptr;
    }
    bool is_on_server = text_starts_with(location, server) &&
                        text_starts_with(location + strlen(server), PROXY_PATH "/");
    return is_on_server ? xstrdup(location) : nullptr;
}

static void reject_store(const char *location, struct error *err)
{
    bool is_proxy = text_starts_with(location, PROXY_SCHEME) || text_starts_with(location, "http");
    /* A location may contain a password, as ftp://user:password@host does. */
    const char *at_sign = strrchr(location, '@');
    int scheme_length = at_sign != nullptr ? (int)strcspn(location, ":@") : 0;
    SCOPED_FREE char *printable = text_to_printable(at_sign != nullptr ? at_sign + 1 : location);
    error_set(err, ERROR_BAD_REQUEST, "the run keeps its artifacts at %.*s%s%.200s, %s",
              scheme_length, location, at_sign != nullptr ? "://" : "", printable,
              is_proxy ? "which is not the tracking server; --mlflow-artifacts-uri can allow it"
                       : "where clients must write by themselves; use an experiment that was "
                         "created on a server with --serve-artifacts");
}

/* Whoever creates an experiment chooses its location, so that must not choose where the files and
 * the credentials go: only the configured servers are used. */
static char *get_store_url(const struct mlflow_run *run, struct error *err)
{
    const struct mlflow_client *client = run->client;
    const char *location = run->artifact_uri;
    char *url = nullptr;
    if (text_starts_with(location, PROXY_SCHEME "///"))
        url = xasprintf("%s" PROXY_PATH "%s", client->url, location + strlen(PROXY_SCHEME "//"));
    else if (text_starts_with(location, PROXY_SCHEME "/") &&
             !text_starts_with(location, PROXY_SCHEME "//"))
        url = xasprintf("%s" PROXY_PATH "%s", client->url, location + strlen(PROXY_SCHEME));
    else if ((url = resolve_location(client->url, location)) == nullptr)
        url = resolve_location(client->artifacts_url, location);
    if (url != nullptr && strstr(location, "/..") == nullptr && strpbrk(location, "?#") == nullptr)
        return url;
    free(url);
    reject_store(location, err);
    return nullptr;
}

int artifacts_check_store(const struct mlflow_run *run, struct error *err)
{
    SCOPED_FREE char *url = get_store_url(run, err);
    return url != nullptr ? 0 : -1;
}

static char *get_artifact_url(const struct mlflow_run *run, const char *path, struct error *err)
{
    SCOPED_FREE char *store = get_store_url(run, err);
    if (store == nullptr)
        return nullptr;
    SCOPED(buffer_free) struct buffer url = {};
    /* The location is a URI already, but MLflow lets spaces and other text pass into it. */
    for (const unsigned char *cursor = (const unsigned char *)store; *cursor != '\0'; cursor++)
        buffer_printf(&url, *cursor > ' ' && *cursor <= '~' ? "%c" : "%%%02X", *cursor);
    SCOPED_FREE char *segments = xstrdup(path);
    for (char *rest = segments; rest != nullptr;) {
        buffer_append_char(&url, '/');
        buffer_append_percent_encoded(&url, strsep(&rest, "/"));
    }
    return xstrdup(buffer_text(&url));
}

static int fail_verification(const char *symptom, struct error *err)
{
    return error_set(err, ERROR_BAD_INPUT, "MLflow accepted the upload, but %s", symptom);
}

static int compare_with_file(void *file, const void *bytes, size_t length, struct error *err)
{
    char expected[COMPARED_BYTES];
    for (size_t done = 0; done < length; done += sizeof(expected)) {
        size_t count = length - done < sizeof(expected) ? length - done : sizeof(expected);
        if (fread(expected, 1, count, file) != count ||
            memcmp(expected, (const char *)bytes + done, count) != 0)
            return fail_verification("returns different bytes", err);
    }
    return 0;
}

static int verify_download(const struct mlflow_run *run, const char *url, FILE *file,
                           struct error *err)
{
    struct sink comparison = {compare_with_file, file};
    if (mlflow_send(run->client, (struct http_request){.url = url, .sink = &comparison}, err) != 0)
        return err->code == ERROR_NOT_FOUND ? fail_verification("does not have the file", err) : -1;
    return fgetc(file) == EOF ? 0 : fail_verification("returns fewer bytes", err);
}

int artifact_compare(const struct mlflow_run *run, const struct artifact *artifact,
                     struct error *err)
{
    SCOPED_FILE FILE *file = fopen(artifact->local_path, "rbe");
    if (file == nullptr)
        return error_from_errno(err, "cannot read %s", artifact->local_path);
    SCOPED_FREE char *url = get_artifact_url(run, artifact->path, err);
    if (url != nullptr && verify_download(run, url, file, err) == 0)
        return 1;
    return err->code == ERROR_BAD_INPUT ? 0 : error_prefix(err, "%s", artifact->path);
}

int artifact_upload(const struct mlflow_run *run, struct artifact *artifact, struct error *err)
{
    /* Only a regular file has a length to announce. MLflow stores a chunked upload as 0 bytes. */
    if (stat(artifact->local_path, &artifact->sent) == 0 && !S_ISREG(artifact->sent.st_mode))
        return error_set(err, ERROR_BAD_INPUT, "%s is not a regular file", artifact->local_path);
    SCOPED_FILE FILE *file = fopen(artifact->local_path, "rbe");
    if (file == nullptr)
        return error_from_errno(err, "cannot read %s", artifact->local_path);
    SCOPED_FREE char *url = get_artifact_url(run, artifact->path, err);
    struct http_request put = {.method = "PUT", .url = url, .body.path = artifact->local_path};
    if (url == nullptr || mlflow_send(run->client, put, err) != 0 ||
        verify_download(run, url, file, err) != 0)
        return error_prefix(err, "%s", artifact->path);
    return 0;
}

/* Adds the entries of `directory` to `sizes`, by path. */
static int list_directory(const struct mlflow_run *run, const char *directory, json_t *sizes,
                          struct error *err)
{
    json_t *page_token = nullptr;
    do {
        json_t *options = json_pack("{s:s, s:s, s:o*}", "run_id", run->id, "path", directory,
                                    "page_token", page_token);
        SCOPED_JSON json_t *response = mlflow_get(run->client, "artifacts/list", options, err);
        if (response == nullptr)
            return -1;
        const json_t *files = json_object_get(response, "files");
        for (size_t i = 0; i < json_array_size(files); i++) {
            const json_t *file = json_array_get(files, i);
            bool is_directory = json_is_true(json_object_get(file, "is_dir"));
            json_object_set_new(sizes, json_get_text(file, "path"),
                                json_integer(is_directory ? ARTIFACT_IS_DIRECTORY
                                                          : json_get_int(file, "file_size", 0)));
        }
        page_token = json_object_get(response, "next_page_token");
        bool has_more = json_array_size(files) > 0 && json_string_length(page_token) > 0;
        page_token = has_more ? json_incref(page_token) : nullptr;
    } while (page_token != nullptr);
    return 0;
}

int artifact_get_stored_size(const struct mlflow_run *run, json_t *listing, const char *path,
                             int64_t *size_bytes, struct error *err)
{
    /* A key with a trailing slash records that the directory has been listed. */
    SCOPED_FREE char *directory = xstrndup(path, (size_t)(path_get_file_name(path) - path));
    if (json_object_get(listing, directory) == nullptr) {
        json_object_set_new(listing, directory, json_null());
        directory[strlen(directory) - 1] = '\0';
        if (list_directory(run, directory, listing, err) != 0)
            return -1;
    }
    *size_bytes = json_get_int(listing, path, ARTIFACT_ABSENT);
    return 0;
}

int artifacts_confirm(const struct mlflow_run *run, const artifact_list *list, struct error *err)
{
    SCOPED_JSON json_t *sizes = json_object();
    for (size_t i = 0; i < list->count; i++) {
        const struct artifact *artifact = &list->items[i];
        int64_t size_bytes;
        if (artifact_get_stored_size(run, sizes, artifact->path, &size_bytes, err) != 0)
            return -1;
        if (size_bytes != artifact->sent.st_size) {
            fail_verification("the run does not list it with its size", err);
            return error_prefix(err, "%s", artifact->path);
        }
    }
    return 0;
}

int artifact_delete(const struct mlflow_run *run, const char *path, struct error *err)
{
    SCOPED_FREE char *url = get_artifact_url(run, path, err);
    struct http_request request = {.method = "DELETE", .url = url};
    int status = url != nullptr ? mlflow_send(run->client, request, err) : -1;
    return status == 0 || err->code == ERROR_NOT_FOUND ? 0 : error_prefix(err, "%s", path);
}

bool artifact_is_unchanged(const struct artifact *artifact)
{
    const struct stat *uploaded = &artifact->sent;
    struct stat current;
    return stat(artifact->local_path, &current) == 0 && current.st_ino == uploaded->st_ino &&
           current.st_size == uploaded->st_size &&
           current.st_mtim.tv_sec == uploaded->st_mtim.tv_sec &&
           current.st_mtim.tv_nsec == uploaded->st_mtim.tv_nsec;
}
