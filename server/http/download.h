/* Streams what a function writes, in fixed memory.
 *
 * The function pushes bytes and libmicrohttpd pulls them, so the function gets a thread and a pipe
 * joins the two. A client that disconnects makes its next write fail. */
#pragma once

#include "server/http/reply.h"

struct download_source {
    int (*write)(void *state, const struct sink *sink, struct error *err);
    void (*close)(void *state); /* called once, whatever happens */
    void *state;
};

/* Waits for the first bytes. A failure before them gives a JSON error. A later one breaks the
 * connection, so that the client cannot mistake a partial body for a complete one. */
struct reply reply_download(struct download_source source, const char *media_type,
                            const char *file_name);
/* The same for a source that computes its output. It runs as a memory task, which is cancelled when
 * the client disconnects. After a preemption `source.write` is called again, and must write the
 * same bytes: those that were sent are verified and skipped. */
struct reply reply_computed_download(const struct request *request, struct download_source source,
                                     const char *media_type, const char *file_name);
