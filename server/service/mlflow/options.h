/* The options of one of the daemon's publications. None can name a host or a local path. */
#pragma once

#include "server/service/mlflow/contents.h"

/* The operator's, from the --mlflow-* settings: an object of strings. */
[[nodiscard]] json_t *publication_parse_defaults(const json_t *settings, struct error *err);
/* A request's body, checked, as such an object. */
[[nodiscard]] json_t *publication_options_from_body(json_t *body, struct error *err);
/* The options that a form can show again, with the types that a request gives them. */
json_t *publication_options_json(const json_t *options, const json_t *defaults);
