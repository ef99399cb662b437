/* Checks a certificate and its key, because libmicrohttpd only reports that it cannot start. */
#pragma once

#include "core/base/error.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* Reads both PEM files. The caller frees the texts, after a failure too. A certificate that is out
 * of date is only logged: clients may still choose to accept it. */
[[nodiscard]] int tls_load(const char *certificate_path, const char *key_path, char **certificate,
                           char **key, struct error *err);
