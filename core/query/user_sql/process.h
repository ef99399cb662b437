/* Executes a request in a subprocess. SQLite's heap limit applies to an entire process, and only a
 * signal interrupts a slow function call, so that is the only way to limit one query in isolation.
 */
#pragma once

#include "core/base/progress.h"
#include "core/query/user_sql/request.h"

/* Starts this executable again with the arguments `worker_argv`, which must lead it to
 * sql_worker_main(). The process is killed on a timeout or when `progress` cancels. The caller
 * frees `result->text`, after a failure too. Any number of threads may call it. */
[[nodiscard]] int sql_execute_in_subprocess(const struct sql_request *request,
                                            char *const *worker_argv,
                                            const struct progress *progress,
                                            struct sql_result *result, struct error *err);

/* Executes the one request on its standard input, and returns the exit status. */
int sql_worker_main();
