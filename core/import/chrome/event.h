/* One event of the Chrome trace format, read from JSON. Nothing is interned here, since the text
 * may turn out to be incomplete. */
#pragma once

#include "core/codec/json_cursor.h"
#include "core/codec/json_number.h"

/* The numbers that differ between repeats of an event. None of them stays in `args`. */
enum event_number {
    EVENT_TS,
    EVENT_DUR,
    EVENT_ID,
    EVENT_EXTERNAL_ID,
    EVENT_CORRELATION,
    EVENT_SEQUENCE,
    EVENT_INDEX,
    EVENT_PYTHON_ID,
    EVENT_PYTHON_PARENT,
    EVENT_RECORD_FUNCTION, /* see event_number_varies() */
    /* Of memory events. Any other event keeps these in `args` too. */
    EVENT_ADDRESS,
    EVENT_ALLOCATED,
    EVENT_RESERVED,
    EVENT_NUMBER_COUNT,
};

/* A number that is missing, is not a number, or does not fit. */
constexpr int64_t NO_NUMBER = INT64_MIN;

enum event_text {
    EVENT_PHASE,
    EVENT_CATEGORY,
    EVENT_NAME,
    EVENT_PID,
    EVENT_TID,
    EVENT_LABEL, /* `name` or `labels` in the arguments */
    EVENT_TEXT_COUNT,
};

/* Zero-initialise it; it is reusable. */
struct chrome_event {
    struct buffer texts[EVENT_TEXT_COUNT];          /* empty if missing */
    int64_t numbers[EVENT_NUMBER_COUNT];            /* times are in nanoseconds */
    const char *number_sources[EVENT_NUMBER_COUNT]; /* where each was read, or nullptr */
    int64_t forward_thread;
    int64_t memory_bytes;
    int64_t device_type;
    int64_t device_index;
    struct buffer args; /* a compact JSON object */
    struct buffer unused;
};

/* The cursor is at the event's opening brace. False if it is malformed or incomplete. */
bool chrome_event_read(struct chrome_event *event, struct json_cursor *cursor);
void chrome_event_free(struct chrome_event *event);

/* Whether events commonly have this key. */
bool chrome_event_has_key(const struct json_token *key);

static inline const char *event_get_text(struct chrome_event *event, enum event_text text)
{
    return buffer_text(&event->texts[text]);
}

static inline int event_get_decimals(enum event_number number)
{
    return number == EVENT_TS || number == EVENT_DUR ? MICROSECONDS_TO_NS : AS_INTEGER;
}

/* Most traces give every operator a record function id of 0. That stays in `args`, which saves a
 * column. */
static inline bool event_number_varies(enum event_number number, int64_t value)
{
    return number != EVENT_RECORD_FUNCTION || value > 0;
}

/* The number whose key has its closing quote at `quote`, or EVENT_NUMBER_COUNT. At least `before`
 * bytes precede the quote. It works backwards for the event cache, which knows only the end. */
static inline enum event_number event_find_number_key(const char *quote, size_t before)
{
#define KEY_IS(key) \
    (before >= sizeof(key) && memcmp(quote - sizeof(key), "\"" key, sizeof(key)) == 0)
    switch (quote[-1]) {
    case 's':
        return KEY_IS("ts") ? EVENT_TS : EVENT_NUMBER_COUNT;
    case 'r':
        if (KEY_IS("dur"))
            return EVENT_DUR;
        if (KEY_IS("Addr"))
            return EVENT_ADDRESS;
        return KEY_IS("Sequence number") ? EVENT_SEQUENCE : EVENT_NUMBER_COUNT;
    case 'n':
        return KEY_IS("correlation") ? EVENT_CORRELATION : EVENT_NUMBER_COUNT;
    case 'x':
        return KEY_IS("Ev Idx") || KEY_IS("Profiler Event Index") ? EVENT_INDEX
                                                                  : EVENT_NUMBER_COUNT;
    case 'd':
        if (KEY_IS("id"))
            return EVENT_ID;
        if (KEY_IS("External id") || KEY_IS("external id"))
            return EVENT_EXTERNAL_ID;
        if (KEY_IS("Python id"))
            return EVENT_PYTHON_ID;
        if (KEY_IS("Python parent id"))
            return EVENT_PYTHON_PARENT;
        if (KEY_IS("Record function id"))
            return EVENT_RECORD_FUNCTION;
        if (KEY_IS("Total Allocated"))
            return EVENT_ALLOCATED;
        return KEY_IS("Total Reserved") ? EVENT_RESERVED : EVENT_NUMBER_COUNT;
    default:
        return EVENT_NUMBER_COUNT;
    }
#undef KEY_IS
}
