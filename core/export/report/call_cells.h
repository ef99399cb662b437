/* Cells that describe a group of calls, shared by several sheets. */
#pragma once

#include "core/export/report/groups.h"
#include "core/export/report/literal.h"
#include "core/export/report/report_input.h"

/* The names of the columns for dims, types, strides and concrete inputs. nullptr omits one. */
struct input_columns {
    const char *names[4];
    enum array_style style;
};

extern const struct input_columns PLAIN_INPUT_COLUMNS;

void put_inputs(struct sheet *sheet, const struct report_input *input,
                const struct report_shape *shape, const struct input_columns *columns);
/* process_name, process_label and thread_name, each with `suffix`. */
void put_thread(struct sheet *sheet, const struct report_input *input,
                const struct report_call *call, const char *suffix);
/* is_recompute, if the report is split by it. */
void put_recompute(struct sheet *sheet, const struct report_input *input,
                   const struct report_call *call);
/* The component of a group's key that separates recomputed calls, if the report is split by that.
 */
uint32_t get_recompute_key(const struct report_input *input, const struct report_call *call);
/* Statistics of GPU events by index in their call: in `column` and in trunc_kernel_details. */
void put_kernel_details(struct sheet *sheet, const char *column, const struct report_input *input,
                        const call_list *calls, const struct group *group);
