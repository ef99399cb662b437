/* The flags shared by the commands that analyse local files. */
#pragma once

#include "server/cli/limit_flags.h"
#include "server/cli/local_run.h"

/* Parses the limits, --clock and --capture. `capture` is -1 if that flag is absent. */
[[nodiscard]] int run_flags_parse(const json_t *params, struct local_run_request *request,
                                  int64_t *capture, struct error *err);
/* Fails if `run` has no capture with the index `capture`. -1 is accepted. */
[[nodiscard]] int run_flags_check_capture(const struct local_run *run, int64_t capture,
                                          struct error *err);
/* Returns that capture. -1 selects the last, with a note on stderr if there are several. */
[[nodiscard]] const struct local_capture *
run_flags_select_capture(const struct local_run *run, int64_t capture, struct error *err);
