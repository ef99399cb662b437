/* Copies selected rows into the records of catalogue.h. Internal to this directory. */
#pragma once

#include "server/storage/catalogue/catalogue.h"
#include "server/storage/catalogue/catalogue.sql.h"

struct trace_record trace_record_from_row(const struct stored_trace_row *row);
void trace_records_append(trace_records *records, struct stored_trace_rows rows);
void file_records_append(file_records *records, struct stored_files_rows rows);
