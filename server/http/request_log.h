/* Logs and counts the requests. Thread-safe. */
#pragma once

#include <stdint.h>

struct finished_request {
    const char *method;
    const char *pattern; /* of its route; nullptr if it had none */
    const char *path;    /* as sent, without the query */
    const char *user;    /* the token's name; nullptr without one */
    unsigned status;     /* 0 if the client disconnected before the response */
    int64_t body_bytes;
    int64_t duration_ns;
};

void request_log_add(const struct finished_request *request);
