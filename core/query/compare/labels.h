/* Normalises names, so that they match between two traces. */
#pragma once

#include "core/base/buffer.h"

/* The length of "Linear" in "Linear_3": the number counts instances across the entire process, so
 * one more module shifts it for all that follow. */
size_t label_get_class_length(const char *name);

/* Appends the name with "#" for each number, such as a step's or a batch's size. */
void label_append_without_numbers(struct buffer *text, const char *name);

/* Appends the name of a CPU-side call without the parts that differ between runs: an instance's or
 * a step's number, a line, an address. HIP's calls get the names of CUDA's. */
void label_append_host_call(struct buffer *text, const char *name);

/* Appends an operator's tensors, such as "BFloat16[8,512], float[512]". Takes the JSON of its
 * "Input Dims" and "Input type". */
void label_append_inputs(struct buffer *text, const char *dims_json, const char *types_json);
