#include "core/import/key_averages/columns.h"

#include "core/base/text.h"
#include "core/import/common/text_lines.h"

constexpr int MIN_COLUMNS = 3;

void printed_line_clean(char *line)
{
    char *end = line;
    for (const char *at = line; *at != '\0';) {
        if (at[0] == '\033' && at[1] == '[') {
            at += 2 + strspn(at + 2, "0123456789;");
            at += *at != '\0';
        } else if (text_starts_with(at, "\xc2\xa0")) {
            *end++ = ' ';
            at += 2;
        } else {
            *end++ = *at++;
        }
    }
    while (end > line && is_blank(end[-1]))
        end--;
    *end = '\0';
}

bool ruler_read(const char *line, struct ruler *ruler)
{
    ruler->count = 0;
    for (size_t at = 0; line[at] != '\0'; at++) {
        if (is_blank(line[at]))
            continue;
        if (line[at] != '-')
            return false;
        if (at > 0 && line[at - 1] == '-')
            continue;
        if (ruler->count == RULER_MAX_COLUMNS)
            return false;
        ruler->starts[ruler->count++] = at;
    }
    return ruler->count >= MIN_COLUMNS;
}

static struct cell_text trim_cell(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    return (struct cell_text){start, (size_t)(end - start)};
}

static bool is_gap(const char *at)
{
    return at[0] == '\t' || (at[0] == ' ' && is_blank(at[1]));
}

/* Two blanks or a tab separate the cells. That works even where a wide cell or an editor has
 * shifted them, but not where one is empty. */
static bool split_at_gaps(size_t count, const char *line, struct cell_text *cells)
{
    size_t found = 0;
    for (const char *at = line + strspn(line, " \t"); *at != '\0'; at += strspn(at, " \t")) {
        const char *start = at;
        while (*at != '\0' && !is_gap(at))
            at++;
        if (found == count)
            return false;
        cells[found++] = trim_cell(start, at);
    }
    return found == count;
}

static bool split_at_columns(const struct ruler *ruler, const char *line, struct cell_text *cells)
{
    const char *at = line;
    size_t character = 0;
    for (size_t column = 0; column + 1 < ruler->count; column++) {
        const char *start = at;
        for (; *at != '\0' && character < ruler->starts[column + 1]; character++) {
            do {
                at++;
            } while ((*at & 0xc0) == 0x80);
        }
        if (*at != '\0' && !is_blank(at[-1]))
            return false;
        cells[column] = trim_cell(start, at);
    }
    cells[ruler->count - 1] = trim_cell(at, at + strlen(at));
    return true;
}

bool ruler_split(const struct ruler *ruler, const char *line, struct cell_text *cells)
{
    return split_at_gaps(ruler->count, line, cells) || split_at_columns(ruler, line, cells);
}
