/* Aligns a candidate sequence, one rank's calls on a channel, with a reference sequence: by Seq
 * where both record it; by order where both have the same calls in the same steps; otherwise by
 * time. */
#pragma once

#include "core/capture/matching/match_key.h"

struct partner {
    uint32_t index; /* in the reference sequence, or NO_ID */
    enum match_method method;
};

/* A zeroed alignment is ready for use, and may be reused. */
struct alignment {
    ARRAY(struct partner) partners; /* by index in the candidate sequence */
    int64_t offset_ns;              /* the candidate's clock minus the reference's */
    bool is_ambiguous;
};

/* Both sequences are sorted by start time. `expected_ns` is the current estimate of the offset. */
void alignment_compute(struct alignment *alignment, const match_key_array *reference,
                       const match_key_array *candidate, int64_t expected_ns);
void alignment_free(struct alignment *alignment);
