/* Splits the lines of a printed table into cells, by the line of dashes above it. */
#pragma once

#include "core/base/array.h"

constexpr int RULER_MAX_COLUMNS = 64;

struct ruler {
    size_t count;
    size_t starts[RULER_MAX_COLUMNS]; /* in characters */
};

struct cell_text {
    const char *text; /* not terminated; without blanks around it */
    size_t length;
};

/* Undoes what a copy from a terminal or a web page adds: colour codes and no-break spaces. */
void printed_line_clean(char *line);

/* False unless the line is runs of dashes, at least three of them. */
bool ruler_read(const char *line, struct ruler *ruler);
/* Fills a cell for each column. False if the line does not fit the columns. */
bool ruler_split(const struct ruler *ruler, const char *line, struct cell_text *cells);
