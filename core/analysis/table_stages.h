/* The stages of the pipeline whose modules have no other interface. Each only reads the trace. */
#pragma once

#include "core/db/writer.h"
#include "core/trace/trace.h"

/* Fills the tables nodes and kernels. */
[[nodiscard]] int event_tables_write(const struct trace *trace, sqlite3 *db, struct error *err);
/* Fills strings, arguments, tracks and backward_links. */
void tree_tables_write(const struct trace *trace, struct db_writer *writer);
void name_stats_write(const struct trace *trace, struct db_writer *writer);
/* Fills steps, step_roles and step_time. */
void step_tables_write(const struct trace *trace, struct db_writer *writer);
/* Fills modules and module_steps. */
void module_time_write(const struct trace *trace, struct db_writer *writer);
/* Fills work_groups and kernel_chains. */
void work_groups_write(const struct trace *trace, struct db_writer *writer);
/* Fills the tables of schema/trace/waits.sql: idle-time attribution and critical paths. */
void waits_write(const struct trace *trace, struct db_writer *writer);
/* Fills info and notices. */
[[nodiscard]] int info_tables_write(const struct trace *trace, const char *file_name,
                                    int analysis_version, sqlite3 *db, struct error *err);
/* Fills a companion's info and notices, and its own tables. */
[[nodiscard]] int companion_tables_write(const struct trace *trace, const char *file_name,
                                         int analysis_version, sqlite3 *db, struct error *err);
