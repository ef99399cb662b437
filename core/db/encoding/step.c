#include "core/db/encoding/step.h"

#include "core/base/text.h"

const char *const step_role_names[STEP_ROLE_COUNT + 1] = {"typical", "outlier", "warm_up",
                                                          "incomplete", "lost_records"};
const char *const step_phase_names[STEP_PHASE_NONE + 1] = {"prefill", "decode", "mixed"};

enum step_role step_role_parse(const char *name)
{
    enum step_role role = 0;
    while (role < STEP_LOST_RECORDS && !text_equals(step_role_names[role], name))
        role++;
    return role;
}

enum step_phase step_phase_parse(const char *name)
{
    for (enum step_phase phase = 0; name != nullptr && phase < STEP_PHASE_NONE; phase++) {
        if (text_equals(step_phase_names[phase], name))
            return phase;
    }
    return STEP_PHASE_NONE;
}
