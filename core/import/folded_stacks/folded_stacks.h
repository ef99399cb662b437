/* The companion of a file of folded stacks is a `struct stack_set`. */
#pragma once

#include "core/trace/companion_type.h"

extern const struct companion_type folded_stacks_companion;
