#include "core/base/text.h"
#include "core/export/flame_formats.h"

constexpr int WIDTH_PX = 1400;
constexpr int MARGIN_PX = 10;
constexpr int HEAD_PX = 36;
constexpr int LEVEL_PX = 18;
constexpr int CHARACTER_PX = 7;

static const char *const fills[NODE_KIND_COUNT] = {
    [NODE_ROOT] = "#d5d9e0",       [NODE_PYTHON] = "#e3e0d3",         [NODE_MODULE] = "#d9b8dd",
    [NODE_ANNOTATION] = "#f3e39a", [NODE_OPERATOR] = "#9fd8c2",       [NODE_RUNTIME] = "#c4ccd8",
    [NODE_DRIVER] = "#c4ccd8",     [NODE_KERNEL] = "#92c5f0",         [NODE_MEMCPY] = "#f5c08c",
    [NODE_MEMSET] = "#f5c08c",     [NODE_GPU_ANNOTATION] = "#d5d9e0", [NODE_OTHER] = "#d5d9e0",
};

/* Appends at most `max_characters`, and replaces those that XML forbids with a space. */
static void append_xml_text(struct buffer *svg, const char *text, size_t max_characters)
{
    for (size_t written = 0; *text != '\0' && written < max_characters; written++) {
        size_t length = utf8_get_character_length(text, strnlen(text, 4));
        bool is_forbidden = length == 0 || (unsigned char)*text < 0x20 ||
                            text_starts_with(text, "\xef\xbf\xbe") ||
                            text_starts_with(text, "\xef\xbf\xbf");
        if (is_forbidden)
            buffer_append_char(svg, ' ');
        else if (strchr("<>&", *text) != nullptr)
            buffer_printf(svg, "&#%d;", *text);
        else
            buffer_append(svg, text, length);
        text += length > 0 ? length : 1;
    }
}

static void append_value(struct buffer *svg, const struct flame *flame, int64_t value)
{
    if (flame->unit == FLAME_TIME)
        buffer_printf(svg, "%.3f ms", (double)value / 1e6);
    else if (flame->unit == FLAME_SAMPLES)
        buffer_printf(svg, "%.15g samples", (double)value / 1e3);
    else
        buffer_printf(svg, "%.3f MB", (double)value / 1e6);
}

struct frame_layout {
    int64_t left;
    int64_t next_child;
    int level;
};

static struct frame_layout *layout_frames(const struct flame *flame, int *levels)
{
    struct frame_layout *positions = xcalloc(flame->frames.count, sizeof(*positions));
    struct frame_layout top = {.level = -1};
    for (size_t i = 0; i < flame->frames.count; i++) {
        const struct flame_frame *frame = &flame->frames.items[i];
        struct frame_layout *parent = frame->parent != NO_ID ? &positions[frame->parent] : &top;
        positions[i] =
            (struct frame_layout){parent->next_child, parent->next_child, parent->level + 1};
        parent->next_child += frame->value;
        *levels = (int)max_i64(*levels, positions[i].level + 1);
    }
    return positions;
}

static void append_frame(struct buffer *svg, const struct flame *flame,
                         const struct flame_frame *frame, struct frame_layout position)
{
    double px_per_unit = (double)(WIDTH_PX - 2 * MARGIN_PX) / (double)flame->total;
    double left_px = MARGIN_PX + (double)position.left * px_per_unit;
    double width_px = (double)frame->value * px_per_unit;
    int top_px = HEAD_PX + position.level * LEVEL_PX;
    const char *label = string_pool_text(&flame->labels, frame->label);

    buffer_append_text(svg, "<g><title>");
    append_xml_text(svg, label, SIZE_MAX);
    buffer_append_char(svg, '\n');
    append_value(svg, flame, frame->value);
    buffer_printf(svg, ", %.2f%%</title>", 100.0 * (double)frame->value / (double)flame->total);
    buffer_printf(svg,
                  "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"%s\" "
                  "stroke=\"#fff\" stroke-width=\"0.4\"/>",
                  left_px, top_px, width_px, LEVEL_PX - 1, fills[frame->kind % NODE_KIND_COUNT]);
    size_t character_capacity = (size_t)(width_px / CHARACTER_PX);
    if (character_capacity > 3) {
        buffer_printf(svg, "<text x=\"%.2f\" y=\"%d\">", left_px + 3, top_px + LEVEL_PX - 6);
        append_xml_text(svg, label, character_capacity - 1);
        buffer_append_text(svg, "</text>");
    }
    buffer_append_text(svg, "</g>\n");
}

int flame_write_svg(const struct flame *flame, const char *title, const struct sink *sink,
                    struct error *err)
{
    int levels = 0;
    SCOPED_FREE struct frame_layout *positions = layout_frames(flame, &levels);
    SCOPED(buffer_free) struct buffer svg = {};
    buffer_printf(&svg,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "font-family=\"monospace\" font-size=\"11\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"22\" font-size=\"15\">",
                  WIDTH_PX, HEAD_PX + levels * LEVEL_PX + MARGIN_PX, MARGIN_PX);
    append_xml_text(&svg, title, SIZE_MAX);
    buffer_append_text(&svg, ": ");
    append_value(&svg, flame, flame->total);
    buffer_append_text(&svg, "</text>\n");
    for (size_t i = 0; i < flame->frames.count; i++)
        append_frame(&svg, flame, &flame->frames.items[i], positions[i]);
    buffer_append_text(&svg, "</svg>\n");

    return sink_write(sink, svg.bytes, svg.length, err);
}
