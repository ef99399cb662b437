/* The values of step_roles.role and steps.phase, which are stored as text. */
#pragma once

#include <stdint.h>

/* docs/reference/analysis.md defines the roles. */
enum step_role : uint8_t {
    STEP_TYPICAL,
    STEP_OUTLIER,
    STEP_WARM_UP,
    STEP_INCOMPLETE, /* nearly empty or truncated, as where the recording starts or stops */
    STEP_LOST_RECORDS,
    STEP_ROLE_COUNT,
};

enum step_phase : uint8_t {
    STEP_PHASE_PREFILL,
    STEP_PHASE_DECODE,
    STEP_PHASE_MIXED,
    STEP_PHASE_NONE, /* stored as NULL */
};

/* Both arrays end with nullptr. */
extern const char *const step_role_names[STEP_ROLE_COUNT + 1];
extern const char *const step_phase_names[STEP_PHASE_NONE + 1];

/* Returns STEP_LOST_RECORDS for an unknown `name`. */
enum step_role step_role_parse(const char *name);
/* Returns STEP_PHASE_NONE if `name` is nullptr or unknown. */
enum step_phase step_phase_parse(const char *name);
