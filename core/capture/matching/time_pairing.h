/* Pairs two ranks' calls by time when the offset between their clocks is unknown.
 *
 * The calls of one collective end within microseconds of each other. Those of different collectives
 * do not, however regular the job. So among the offsets at which some pair of calls coincides, the
 * correct one gives the most pairs and the lowest jitter. The cost is linear in the number of
 * calls. */
#pragma once

#include "core/capture/matching/match_key.h"

struct index_pair {
    uint32_t reference; /* indices into the two sequences */
    uint32_t candidate;
};

struct time_pairing {
    ARRAY(struct index_pair) pairs;
    int64_t offset_ns; /* the candidate's clock minus the reference's */
    int64_t noise_ns;  /* the median change of the end time difference between pairs */
    bool is_ambiguous; /* another pairing is about as good */
};

/* Both sequences are sorted by end time. `expected_ns` breaks ties between offsets. */
void time_pairing_search(struct time_pairing *pairing, const match_key_array *reference,
                         const match_key_array *candidate, int64_t expected_ns);
/* The same for an offset that is known. */
void time_pairing_compute_at(struct time_pairing *pairing, const match_key_array *reference,
                             const match_key_array *candidate, int64_t offset_ns);
