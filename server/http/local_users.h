/* Access control for a daemon without --auth or --trusted-network. It listens on loopback, which
 * every user of the machine can reach, so the uid that owns the client's socket decides. */
#pragma once

#include "server/http/router.h"

/* False, with a 403 in `rejection`, unless the server accepts the client's uid. A client whose uid
 * cannot be determined is rejected. Call it once a request, after routing. */
bool local_users_check_request(const struct request *request, struct reply *rejection);
