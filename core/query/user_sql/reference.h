/* The reference for SQL users, generated from the embedded files of schema/. */
#pragma once

#include "core/base/error.h"
#include "core/base/json.h"

/* The tables and views of schema/`directory`/ by name, with their columns and comments. */
[[nodiscard]] json_t *sql_get_tables_json(const char *directory, struct error *err);
/* The files of schema/examples/. */
json_t *sql_get_examples_json();
