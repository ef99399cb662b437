/* Identifies a fused Perfetto trace, so that it is not imported as another rank. */
#pragma once

#define FUSED_ROOT_TRACK_NAME "Fused by tracedeck"
