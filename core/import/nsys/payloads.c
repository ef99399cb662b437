#include "core/import/nsys/payloads.h"

#include "core/base/text.h"

/* NVTX's numbers for types. */
constexpr int TYPE_INT = 5;
constexpr int TYPE_UINT64 = 18;
constexpr int TYPE_SIZE = 22;

/* The export puts four 64-bit words before a payload. The second is its schema, the third its size.
 */
constexpr int HEADER_SCHEMA_AT = 8;
constexpr int HEADER_SIZE_AT = 16;
constexpr int HEADER_BYTES = 32;

static const struct {
    const char *name;
    int64_t type;
} fields[PAYLOAD_FIELD_COUNT] = {
    [PAYLOAD_COMMUNICATOR] = {"NCCL communicator ID", TYPE_UINT64},
    [PAYLOAD_SIZE_BYTES] = {"Message size [bytes]", TYPE_SIZE},
    [PAYLOAD_GROUP_SIZE] = {"No. of ranks", TYPE_INT},
    [PAYLOAD_RANK] = {"Rank", TYPE_INT},
    [PAYLOAD_PEER] = {"Peer rank", TYPE_INT},
};

static int visit_entry(void *state, sqlite3_stmt *row, struct error *)
{
    enum {
        DOMAIN,
        SCHEMA,
        INDEX,
        TYPE,
        NAME,
        OFFSET
    };
    struct payload_layouts *layouts = state;
    /* The export writes a zero as NULL, which only for the first entry is an offset. */
    int64_t offset = row_get_int(row, OFFSET, row_get_int(row, INDEX, -1) == 0 ? 0 : -1);
    uint64_t key =
        id_pair((uint32_t)row_get_int(row, DOMAIN, 0), (uint32_t)row_get_int(row, SCHEMA, 0));
    for (int field = 0; field < PAYLOAD_FIELD_COUNT; field++) {
        if (offset >= 0 && offset <= INT32_MAX && row_get_int(row, TYPE, 0) == fields[field].type &&
            text_equals(db_column_text(row, NAME), fields[field].name))
            id_map_put(&layouts->offsets[field], key, (uint32_t)offset);
    }
    return 0;
}

int payload_layouts_read(struct payload_layouts *layouts, struct database *database,
                         struct error *err)
{
    static const struct scan entries = {"NVTX_PAYLOAD_SCHEMA_ENTRIES",
                                        "domainId schemaId idx type name offset", visit_entry};
    return database_scan(database, &entries, layouts, err);
}

void payload_layouts_free(struct payload_layouts *layouts)
{
    for (int field = 0; field < PAYLOAD_FIELD_COUNT; field++)
        id_map_free(&layouts->offsets[field]);
}

static uint64_t read_little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    while (width-- > 0)
        value = value << 8 | bytes[width];
    return value;
}

void payload_decode(const struct payload_layouts *layouts, int64_t domain, const uint8_t *bytes,
                    size_t length, int64_t values[PAYLOAD_FIELD_COUNT])
{
    for (int field = 0; field < PAYLOAD_FIELD_COUNT; field++)
        values[field] = -1;
    if (length < HEADER_BYTES)
        return;
    uint64_t size_bytes = read_little_endian(bytes + HEADER_SIZE_AT, sizeof(uint64_t));
    if (size_bytes > length - HEADER_BYTES)
        return;
    uint32_t schema = (uint32_t)read_little_endian(bytes + HEADER_SCHEMA_AT, sizeof(uint32_t));
    for (int field = 0; field < PAYLOAD_FIELD_COUNT; field++) {
        uint32_t offset = id_map_get(&layouts->offsets[field], id_pair((uint32_t)domain, schema));
        size_t width = fields[field].type == TYPE_INT ? sizeof(int32_t) : sizeof(uint64_t);
        if (offset == NO_ID || offset + width > size_bytes)
            continue;
        uint64_t value = read_little_endian(bytes + HEADER_BYTES + offset, width);
        values[field] = width == sizeof(int32_t) ? max_i64((int32_t)value, -1) : (int64_t)value;
    }
}
