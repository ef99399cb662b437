/* The messages between sql_execute_in_subprocess() and its worker. Both are the same executable, so
 * structs are sent in their memory layout. */
#pragma once

#include "core/query/user_sql/request.h"

/* Follows the text of the result. */
struct sql_trailer {
    bool has_failed;
    enum sql_truncation truncation;
    struct error error;
};

void sql_request_pack(const struct sql_request *request, struct buffer *message);
/* `request` borrows from `message`. Returns false if `message` is malformed. */
bool sql_request_unpack(struct sql_request *request, const struct buffer *message);
