/* Recognises the files that tracedeck writes, including those of earlier releases. */
#pragma once

#include "core/export/report/sheet.h"

/* True for a report, comparison, findings page, fused trace or exported database. `path` must name
 * a regular file. */
bool is_own_output(const char *path);
/* True if `path` is an earlier CSV file of `sheet`. CSV has no signature, so this compares the
 * header with the sheet's columns. */
bool is_own_csv(const char *path, const struct sheet *sheet);
