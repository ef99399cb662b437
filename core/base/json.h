/* Helpers for jansson. Its constructors return nullptr for invalid UTF-8 and for NAN, and a key set
 * to nullptr is omitted. These always return a value. */
#pragma once

#include "core/base/scoped.h"

#include <jansson.h>
#include <stdint.h>

DEFINE_POINTER_CLEANUP(json_t, json_decref)
#define SCOPED_JSON SCOPED_POINTER(json_decref)

/* Fifteen digits keep microseconds exact to the nanosecond, without the noise of seventeen. */
#define JSON_DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

/* JSON null for nullptr. Invalid bytes become U+FFFD. */
json_t *json_text(const char *text);
/* null unless finite. */
json_t *json_measure(double value);
json_t *json_microseconds(int64_t time_ns);
/* null for NO_ID. */
json_t *json_id(uint32_t id);
/* The member `key` if it is an integer or a string that contains one; otherwise `fallback`. */
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
/* The member `key` if it is a number; otherwise NAN. */
double json_get_number(const json_t *object, const char *key);
/* The member `key` if it is a string; otherwise nullptr. */
const char *json_get_text(const json_t *object, const char *key);
